package helm

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kdeploy/kdeploy/internal/input/bounded"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/render"
)

// output is the outcome of one render. A template that fails gives a problem and no objects.
type output struct {
	manifest.Parsed
	notes  string
	random bool
}

// render runs the templates once. Its error is one that no other answer from lookup could mend.
func (r *release) render(ctx context.Context, upgrade bool, lookup lookupFunc) (output, error) {
	var calls render.ChartCalls
	var texts map[string]string
	var err, lookupErr error
	functions := calls.Functions()
	functions["lookup"] = func(apiVersion, kind, namespace, name string) (found map[string]any, _ error) {
		found, lookupErr = lookup(apiVersion, kind, namespace, name)
		return found, lookupErr
	}
	stopped := bounded.Run(ctx, r.Path, maxTime, func() {
		// The revision stays 1, so that an unchanged deploy changes nothing.
		options := common.ReleaseOptions{Name: r.ReleaseName, Namespace: r.Namespace, Revision: 1, IsInstall: !upgrade, IsUpgrade: upgrade}
		var values common.Values
		if values, err = util.ToRenderValuesWithSchemaValidation(r.chart, r.values, options, r.capabilities, true); err == nil {
			texts, err = engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, r.chart, values)
		}
	})
	if stopped != nil {
		return output{}, stopped
	}
	if err != nil {
		found := r.explainTemplate(err)
		if cause := cmp.Or(lookupErr, calls.Exceeded); cause != nil {
			return output{}, placedAs(found, cause)
		}
		var out output
		out.Problems = append(out.Problems, found)
		return out, nil
	}
	out := output{notes: texts[path.Join(r.chart.Name(), "templates", "NOTES.txt")], random: calls.Random}
	out.Parsed, err = r.parse(texts)
	return out, err
}

func (r *release) parse(texts map[string]string) (all manifest.Parsed, err error) {
	var sources []manifest.Source
	for _, crd := range r.chart.CRDObjects() {
		sources = append(sources, manifest.Source{File: r.placeOfTemplate(strings.ReplaceAll(crd.Filename, `\`, "/")).File, Text: crd.File.Data, LastKeyWins: true})
	}
	// Helm splits at any line that begins with three dashes, drops a document's leading space, and adds a line break.
	separator, templates, size := regexp.MustCompile(`(?m)^---[ \t]*`), templatesOf(r.chart), 0
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		file := r.placeOfTemplate(name).File
		if size += len(texts[name]); size > manifest.MaxBytes {
			return all, manifest.TooMuchRendered(file)
		}
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, document := range separator.Split(strings.TrimLeftFunc(texts[name], unicode.IsSpace), manifest.MaxObjects+2) {
			document = strings.TrimLeftFunc(document, unicode.IsSpace) + "\n"
			sources = append(sources, manifest.Source{File: file, Text: []byte(document), LastKeyWins: true, Origin: func(line int) manifest.Place {
				return manifest.Place{File: file, Line: lineInTemplate(templates[name], document, line)}
			}})
		}
	}
	parsed, err := manifest.ParseAll(sources)
	for _, each := range parsed {
		for _, object := range each.Objects {
			object.FromChart = true
		}
		all.Objects, all.Problems, all.Warnings = append(all.Objects, each.Objects...), append(all.Problems, each.Problems...), append(all.Warnings, each.Warnings...)
	}
	return all, err
}

// templatesOf holds the templates' texts under the engine's names for them.
func templatesOf(c *chart.Chart) map[string]string {
	texts := map[string]string{}
	for _, each := range c.Templates {
		texts[path.Join(c.ChartFullPath(), each.Name)] = string(each.Data)
	}
	for _, subchart := range c.Dependencies() {
		maps.Copy(texts, templatesOf(subchart))
	}
	return texts
}

// lineInTemplate finds the template's line that wrote a line of output, which Helm's engine does not record.
// It is the one line that has the same text, or else the same key at the same depth. If there is none it returns 0.
func lineInTemplate(template, rendered string, number int) int {
	var wanted string
	for line := range strings.Lines(rendered) {
		if number--; number == 0 {
			wanted = strings.TrimRight(line, "\r\n")
			break
		}
	}
	key, _, hasKey := strings.Cut(wanted, ":")
	var same, sameKey []int
	for i, line := range strings.Split(template, "\n") {
		if strings.TrimRight(line, "\r") == wanted {
			same = append(same, i+1)
		}
		if hasKey && strings.HasPrefix(line, key+":") {
			sameKey = append(sameKey, i+1)
		}
	}
	switch {
	case len(same) == 1 && wanted != "":
		return same[0]
	case len(sameKey) == 1:
		return sameKey[0]
	}
	return 0
}
