// Package input does everything that comes before the cluster: it finds files, renders, parses,
// decrypts, labels, filters and validates them, and reports all their problems at once.
package input

import (
	"context"
	"fmt"
	"io"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/render"
	"github.com/kdeploy/kdeploy/internal/secrets"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/validate"
)

// Options say what to read, and for which deploy.
type Options struct {
	Paths     []string // "-" is Stdin
	Recursive bool
	Stdin     io.Reader

	Bindings    []string // words in any of the three forms
	CurrentSHA  string
	TaskID      string
	PartialsDir string

	Namespace string // may be "" offline
	Global    bool
	Selector  stack.Selector
	AsFilter  bool
	Labels    map[string]string

	Keys     secrets.KeySource
	Redactor *redact.Redactor
}

// Bundle is a stack's objects, checked and ready to plan.
type Bundle struct {
	Selector  stack.Selector
	Global    bool
	Labels    map[string]string // the selector's pairs, and those of --labels
	Revision  string
	Isolation Isolation
	Objects   []*manifest.Object
	Skipped   []*manifest.Object // dropped by AsFilter

	Warnings  []string
	Unchecked []string // what could not be checked without an ejson key
}

// Load reads and checks the input. Its error is a problem.List, unless ctx has ended.
// With an error, the Bundle has no objects.
func Load(ctx context.Context, options Options) (Bundle, error) {
	l := newLoader(options)
	bundle := Bundle{Selector: options.Selector, Global: options.Global, Labels: options.Selector.Labels(options.Labels), Revision: options.CurrentSHA}
	var objects []*manifest.Object
	for _, each := range l.read(ctx, true) {
		if each.file.Piped && each.empty() {
			// Deploying the other files alone would prune everything that the pipe should have held.
			way := "through the pipe"
			if each.file.Stdin {
				way = "on standard input"
			}
			l.refuse(each.file, "no resources came "+way, "check whether the command that feeds it failed")
		} else {
			l.warnIfEmpty(each)
		}
		if each.file.EJSON {
			decrypted := l.decrypt(ctx, each)
			each.Objects, bundle.Unchecked = decrypted.Objects, append(bundle.Unchecked, decrypted.Unchecked...)
			for _, secret := range each.Objects {
				l.Redactor.AddName(secret.GetKind(), secret.GetName())
			}
		}
		objects = append(objects, each.Objects...)
	}
	if len(objects) > manifest.MaxObjects {
		l.problems, objects = append(l.problems, manifest.TooManyObjects("")), nil
	}
	bundle.Objects, bundle.Skipped = l.labelAndFilter(objects)
	for _, object := range bundle.Objects {
		dropServerFields(object)
		if kube.KindOf(object.Unstructured) == kube.Secret {
			l.problems = append(l.problems, secrets.MergeStringData(object)...)
		}
	}
	findings := validate.Objects(bundle.Objects, validate.Options{
		Namespace: options.Namespace, Global: options.Global, Selector: options.Selector,
	})
	l.problems, l.warnings = append(l.problems, findings.Problems...), append(l.warnings, findings.Warnings...)
	if len(l.problems) == 0 && len(bundle.Objects) == 0 {
		l.problems = problem.List{nothingToDeploy(options.Selector, len(bundle.Skipped))}
	}
	warnings, err := l.finish(ctx)
	if bundle.Warnings = warnings; err != nil {
		bundle.Objects, bundle.Skipped = nil, nil
	}
	return bundle, err
}

func (l *loader) decrypt(ctx context.Context, from inputFile) secrets.Decrypted {
	if l.Global {
		l.refuse(from.file, "an ejson file holds Secrets, which are namespaced", "deploy it with `kdeploy deploy`")
		return secrets.Decrypted{}
	}
	options := secrets.Options{Keys: l.Keys, Redactor: l.Redactor, Selector: l.Selector}
	if from.file.Language != render.Literal {
		options.Render = func(text string) (string, error) { return l.renderer.Field(ctx, from.file, text) }
	}
	decrypted := secrets.Decrypt(ctx, from.file.Path, from.text, options)
	l.problems, l.warnings = append(l.problems, decrypted.Problems...), append(l.warnings, decrypted.Warnings...)
	return decrypted
}

func nothingToDeploy(selector stack.Selector, skipped int) problem.Problem {
	const toRemove = "to remove a stack, use `kdeploy destroy`"
	if skipped > 0 {
		return problem.Problem{
			Cause:  fmt.Sprintf("no resources are left: selector %s matches none of the %d in the input", selector, skipped),
			Remedy: "check the selector and the labels; " + toRemove,
		}
	}
	return problem.Problem{Cause: "the input holds no resources", Remedy: "check the paths given with -f; " + toRemove}
}
