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

	// maxPunctuation limits the size of a document before it is parsed. Every node needs a punctuation
	// character, so counting those gives an upper bound on the nodes.
	maxPunctuation = 1_000_000
	// maxFields limits the fields and list items of one run, which take far more memory than their text.
	maxFields = 2_000_000
	// nodeOverhead is roughly the memory that a value takes in addition to its text.
	nodeOverhead = 128
)

// TooManyObjects is the problem to report when file takes the input past MaxObjects.
func TooManyObjects(file string) problem.Problem {
	return Place{File: file}.Problem("the input holds more than the limit of 20,000 objects", "split it into several stacks")
}

// TooMuchRendered is the problem to report when what file yields passes MaxBytes.
func TooMuchRendered(file string) problem.Problem {
	return Place{File: file}.Problem("the rendered text is larger than the limit of 64 MiB", "look for a loop or a value that grows without end")
}

func tooManyFieldsInTotal(reached Place) problem.Problem {
	return reached.Problem("with this document the input passes the limit of 2,000,000 fields and list items", "split it into several stacks")
}

func tooDeep(line int) lineProblem {
	return lineProblem{line, "maps and lists are nested deeper than the limit of 200 levels", "flatten the document"}
}

func tooLargeDocument() lineProblem {
	return lineProblem{1, "one document holds more than the limit of about 1,000,000 fields", "split it into several documents"}
}

func tooManyFields(text []byte) bool {
	if len(text) <= maxPunctuation {
		return false
	}
	punctuation := 0
	for _, character := range []byte(",:-?[{") {
		punctuation += bytes.Count(text, []byte{character})
	}
	return punctuation > maxPunctuation
}

// budget counts what all the documents of one run have used of the limits.
type budget struct {
	objects    atomic.Int64
	fields     atomic.Int64
	aliased    atomic.Int64
	overflowAt atomic.Pointer[Place] // the document that took fields past its limit
}

func (b *budget) exceeded() bool { return b.objects.Load() > MaxObjects || b.overflowAt.Load() != nil }

// allowFields counts a document's fields before it is converted, and reports whether they are within the
// limit. Fields that aliases repeat are counted by allowAlias instead.
func (b *budget) allowFields(root *yaml.Node, place Place) bool {
	if b.fields.Add(countFields(root)) > maxFields {
		b.overflowAt.CompareAndSwap(nil, &place)
	}
	return b.overflowAt.Load() == nil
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

func (b *budget) allowAlias(size int) bool {
	// An alias that is over the limit by itself is not counted, or the aliases of other documents would fail too.
	return size <= MaxBytes && b.aliased.Add(int64(size)) <= MaxBytes
}

// expandedSize returns the size that node would have with its aliases expanded, without expanding them. It
// is over MaxBytes for an anchor that contains itself.
func expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Anchor != "" {
		if size, seen := anchors[node]; seen {
			return size
		}
		anchors[node] = MaxBytes + 1
	}
	size := nodeOverhead + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), MaxBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
