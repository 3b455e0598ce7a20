package render

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

type partialKey struct {
	dir, name string
	caller    Language
}

type partial struct {
	file    string
	program program
}

// partial renders the named partial with the bindings and its own arguments. A single document
// comes back as one line of JSON, which fits at any indentation; text with "---" comes back as it is.
func (r *Renderer) partial(name string, locals map[string]any, caller Language) (string, error) {
	from := r.current
	if from.depth >= maxNesting {
		return "", tooNested()
	}
	if err := r.countSteps(stepsPerPartial); err != nil {
		return "", err
	}
	found, err := r.findPartial(partialKey{from.dir, name, caller})
	if err != nil {
		return "", err
	}
	scope := maps.Clone(r.bindings)
	scope["locals"] = locals
	maps.Copy(scope, locals)
	f := &frame{ctx: from.ctx, dir: from.dir, scope: scope, out: &output{limit: maxValue}, depth: from.depth + 1}
	if err := r.run(found.program, f); err != nil {
		return "", err
	}
	if err := r.countReturned(len(f.out.text)); err != nil {
		return "", err
	}
	if !manifest.HasSeparator(f.out.text) {
		documents, problems := manifest.Fragments(f.out.source(found.file))
		if len(problems) > 0 {
			return "", problems
		}
		if len(documents) == 1 {
			if err := checkSize(documents[0]); err != nil {
				return "", err
			}
			return manifest.OneLine(documents[0])
		}
	}
	r.lastPartial = f.out
	return string(f.out.text), nil
}

func (r *Renderer) findPartial(key partialKey) (*partial, error) {
	if found := r.partials[key]; found != nil {
		return found, nil
	}
	if !filepath.IsLocal(key.name) {
		return nil, problem.Problem{Cause: "a partial's name must not be empty or lead out of its directory", Remedy: "give another directory with --partials-dir"}
	}
	dirs := []string{filepath.Join(key.dir, partialsDir), filepath.Join(key.dir, "..", partialsDir)}
	if r.options.PartialsDir != "" {
		dirs = slices.Insert(dirs, 0, r.options.PartialsDir)
	}
	for _, dir := range dirs {
		for _, suffix := range partialSuffixes(key.caller) {
			path := filepath.Join(dir, key.name+suffix)
			file, _, known := classify(path)
			if info, err := os.Stat(path); err != nil || info.IsDir() || file.EJSON || !known && file.Language == Literal {
				continue
			}
			text, err := r.reader.File(path)
			if err != nil {
				return nil, err
			}
			parsed, err := r.parse(file, string(text))
			if err != nil {
				return nil, err
			}
			r.partials[key] = &partial{path, parsed}
			return r.partials[key], nil
		}
	}
	return nil, problem.Problem{
		Cause:  fmt.Sprintf("partial %q is not in %s", key.name, strings.Join(dirs, " or ")),
		Remedy: fmt.Sprintf("add %s%s there, or give its directory with --partials-dir", key.name, partialSuffixes(key.caller)[0]),
	}
}

// partialSuffixes are tried in order, the caller's own language first.
func partialSuffixes(caller Language) []string {
	erb := []string{".yaml.erb", ".yml.erb", ".json.erb"}
	goTemplate := []string{".yaml.tmpl", ".yml.tmpl", ".json.tmpl", ".yaml.gotmpl", ".yml.gotmpl", ".json.gotmpl", ".tmpl", ".gotmpl"}
	literal := []string{".yaml", ".yml", ".json", ""}
	if caller == ERB {
		return slices.Concat(erb, goTemplate, literal)
	}
	return slices.Concat(goTemplate, erb, literal)
}
