package input

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/render"
)

// warnOfRandomSecrets renders an input once more, and names the keys of Secrets that come out differently.
func (l *loader) warnOfRandomSecrets(ctx context.Context, from inputFile) {
	rewritten := slices.DeleteFunc(slices.Clone(from.Objects), func(object *manifest.Object) bool {
		return kube.KindOf(object.Unstructured) != kube.Secret || isWrittenOnce(object)
	})
	if from.next == nil || len(rewritten) == 0 || len(l.problems) > 0 || l.SkipNamespaced {
		return
	}
	next := map[kube.Name]*manifest.Object{}
	for _, object := range from.next(ctx) {
		l.Redactor.AddSecret(object.Unstructured)
		next[kube.NameOf(object.Unstructured)] = object
	}
	for _, secret := range rewritten {
		other := next[kube.NameOf(secret.Unstructured)]
		if other == nil {
			continue
		}
		remedy := "give it a fixed value, or write the Secret only once with " + annotation.DeployMethodOverride.Keys()[0] + ": create"
		if secret.FromChart {
			remedy = "set it in the values, or have the chart read the live one back with `lookup`"
		}
		for _, field := range []string{"data", "stringData"} {
			for _, key := range slices.Sorted(maps.Keys(secret.Map(field))) {
				if value, later := secret.Field(field, key), other.Field(field, key); later != nil && !reflect.DeepEqual(value, later) {
					l.warnings = append(l.warnings, secret.Problem(fmt.Sprintf("key%s gets a new value at each deploy", manifest.Shown(key, value)), remedy, field, key))
				}
			}
		}
	}
}

// renderingOf returns a function that renders a template to its objects.
func (l *loader) renderingOf(file render.File, text []byte) func(context.Context) []*manifest.Object {
	return func(ctx context.Context) []*manifest.Object {
		source, _ := l.renderer.File(ctx, file, text)
		objects, _ := manifest.Parse(file.Path, source.Text)
		return objects
	}
}

// isWrittenOnce reports whether later deploys leave the live object as it is.
func isWrittenOnce(object *manifest.Object) bool {
	hook := object.GetAnnotations()["helm.sh/hook"]
	return annotation.DeployMethodOverride.Of(object) == annotation.MethodCreate || object.FromChart && hook != "" && !strings.Contains(hook, "upgrade")
}
