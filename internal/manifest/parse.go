package manifest

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// Parsed is what one Source holds.
type Parsed struct {
	Objects  []*Object
	Problems problem.List
	Warnings problem.List
}

// Parse reads the objects in a file's text, with Lists flattened. It returns those that it could read even
// if others have problems. It leaves checking their kinds and names to package validate.
func Parse(file string, text []byte) ([]*Object, problem.List) {
	text, err := toUTF8(file, text)
	if err != nil {
		return nil, problem.From(err)
	}
	parsed, err := ParseAll([]Source{{File: file, Text: text}})
	if err != nil {
		return nil, problem.From(err)
	}
	return parsed[0].Objects, parsed[0].Problems
}

// ParseAll parses UTF-8 sources on all cores. It fails only if together they hold too many objects or
// fields; other problems are returned per source.
func ParseAll(sources []Source) ([]Parsed, error) { return parseWithin(new(budget), sources) }

func parseWithin(used *budget, sources []Source) ([]Parsed, error) {
	type job struct {
		source  int
		section *section
		Parsed
	}
	var jobs []job
	for i, source := range sources {
		for each := range source.sections() {
			if jobs = append(jobs, job{source: i, section: each}); len(jobs) > MaxObjects {
				return nil, TooManyObjects(source.File)
			}
		}
	}
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range min(runtime.GOMAXPROCS(0), len(jobs)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(jobs)) && !used.exceeded(); i = next.Add(1) - 1 {
				jobs[i].Parsed = jobs[i].section.read(used)
			}
		})
	}
	workers.Wait()
	if used.objects.Load() > MaxObjects {
		return nil, TooManyObjects("")
	}
	if reached := used.overflowAt.Load(); reached != nil {
		return nil, tooManyFieldsInTotal(*reached)
	}
	parsed := make([]Parsed, len(sources))
	for _, done := range jobs {
		into := &parsed[done.source]
		into.Objects, into.Problems = append(into.Objects, done.Objects...), append(into.Problems, done.Problems...)
		into.Warnings = append(into.Warnings, done.Warnings...)
	}
	return parsed, nil
}

func (s *section) read(used *budget) Parsed {
	roots, syntaxProblem := s.parse()
	if syntaxProblem != nil {
		return Parsed{Problems: s.problems(guessName(s.text), *syntaxProblem)}
	}
	var parsed Parsed
	for index, root := range roots {
		if !used.allowFields(root, s.place(root.Line)) {
			break
		}
		reader := converter{budget: used, lastKeyWins: s.source.LastKeyWins}
		value := reader.value(root, 0)
		if len(reader.problems) > 0 {
			parsed.Problems = append(parsed.Problems, s.problems(guessName(s.text), reader.problems...)...)
		}
		if len(reader.warnings) > 0 {
			parsed.Warnings = append(parsed.Warnings, s.problems(guessName(s.text), reader.warnings...)...)
		}
		if value != nil && !reader.incomplete {
			document{s, index, root, used}.flatten(value, nil, &parsed)
		}
	}
	return parsed
}

func (s *section) problems(object string, inSection ...lineProblem) problem.List {
	var problems problem.List
	for _, each := range inSection {
		found := s.place(each.line).Problem(each.cause, each.remedy)
		found.Object = object
		problems = append(problems, found)
	}
	return problems
}

// document is one parsed document of a section. It is short-lived, since its nodes take much memory.
type document struct {
	section *section
	index   int
	root    *yaml.Node
	used    *budget
}

// flatten adds the object at path, or the items of the List there.
func (d document) flatten(value any, path []string, into *Parsed) {
	place := d.section.place(LineOf(d.root, path...))
	fields, isMap := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	_, hasItems := fields["items"]
	items, isList := fields["items"].([]any)
	switch {
	case d.used.objects.Load() > MaxObjects:
	case kind == "List" && (!hasItems || !isList && fields["items"] != nil):
		into.Problems = append(into.Problems, place.Problem("the List has no list of items", "put its objects under items"))
	case strings.HasSuffix(kind, "List") && hasItems && (isList || fields["items"] == nil):
		for i, item := range items {
			// In a list from the API server, such as a PodList, the items have no kind of their own.
			if each, ok := item.(map[string]any); ok && kind != "List" && each["kind"] == nil && each["apiVersion"] == nil {
				each["kind"], each["apiVersion"] = strings.TrimSuffix(kind, "List"), fields["apiVersion"]
			}
			d.flatten(item, slices.Concat(path, []string{"items", strconv.Itoa(i)}), into)
		}
	case !isMap:
		d.used.objects.Add(1)
		into.Problems = append(into.Problems, place.Problem("found "+TypeOf(value)+" where an object should be",
			"write a map with apiVersion, kind and metadata, and put a --- line between objects"))
	default:
		d.used.objects.Add(1)
		section, index := d.section, d.index // capturing d would keep the nodes in memory
		into.Objects = append(into.Objects, &Object{
			Unstructured: &unstructured.Unstructured{Object: fields},
			File:         place.File,
			Line:         place.Line,
			Locate:       func(field ...string) Place { return section.locate(index, slices.Concat(path, field)) },
		})
	}
}
