package manifest

import (
	"bytes"
	"sync/atomic"

	"go.yaml.in/yaml/v3"

	"github.com/kdeploy/kdeploy/internal/problem"
)

const (
	// MaxBytes limits all input together, all rendered text together, and what aliases expand to.
	MaxBytes = 64 << 20
	// MaxObjects limits the objects of one run.
	MaxObjects = 20_000
	// MaxDepth limits the nesting of maps and lists.
	MaxDepth = 200

	// maxMarks bounds a document's nodes before any is made, since each needs a punctuation mark.
	maxMarks = 1_000_000
	// maxFields limits the fields and list items of one run, which take far more memory than their text.
	maxFields = 2_000_000
	// nodeWeight is roughly the memory that a value takes beyond its text.
	nodeWeight = 128
)

// TooManyObjects says that MaxObjects was passed in file.
func TooManyObjects(file string) problem.Problem {
	return Place{File: file}.Problem("the input holds more than the limit of 20,000 objects", "split it into several stacks")
}

func tooManyFieldsInAll(reached Place) problem.Problem {
	return reached.Problem("with this document the input passes the limit of 2,000,000 fields and list items", "split it into several stacks")
}

func tooDeep(line int) fault {
	return fault{line, "maps and lists are nested deeper than the limit of 200 levels", "flatten the document"}
}

func tooLargeDocument() fault {
	return fault{1, "one document holds more than the limit of about 1,000,000 fields", "split it into several documents"}
}

func tooManyFields(text []byte) bool {
	if len(text) <= maxMarks {
		return false
	}
	marks := 0
	for _, mark := range []byte(",:-?[{") {
		marks += bytes.Count(text, []byte{mark})
	}
	return marks > maxMarks
}

// budget is what the documents of one run have used between them.
type budget struct {
	objects atomic.Int64
	fields  atomic.Int64
	aliased atomic.Int64
	full    atomic.Pointer[Place] // the document that took fields past its limit
}

func (b *budget) spent() bool { return b.objects.Load() > MaxObjects || b.full.Load() != nil }

// allowFields charges a document before it is converted. What its aliases repeat is charged to them.
func (b *budget) allowFields(root *yaml.Node, place Place) bool {
	if b.fields.Add(countFields(root)) > maxFields {
		b.full.CompareAndSwap(nil, &place)
	}
	return b.full.Load() == nil
}

func countFields(node *yaml.Node) int64 {
	count := int64(len(node.Content))
	if node.Kind == yaml.MappingNode {
		count /= 2
	}
	for _, child := range node.Content {
		count += countFields(child)
	}
	return count
}

func (b *budget) allowAlias(weight int) bool {
	// A bomb is not charged, so that other documents are not blamed for it.
	return weight <= MaxBytes && b.aliased.Add(int64(weight)) <= MaxBytes
}

// weigh is the size of node with its aliases expanded, found without expanding them.
// It is over MaxBytes for an anchor that contains itself.
func weigh(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Anchor != "" {
		if weight, seen := anchors[node]; seen {
			return weight
		}
		anchors[node] = MaxBytes + 1
	}
	weight := nodeWeight + len(node.Value)
	for _, child := range node.Content {
		weight = min(weight+weigh(child, anchors), MaxBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = weight
	}
	return weight
}
