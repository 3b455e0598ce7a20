package helm

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
)

// omitted renders the chart as for an empty cluster, if objects refer to anything that is not among them,
// and returns stand-ins for what that render makes of it.
func (r *release) omitted(ctx context.Context, objects []*manifest.Object) (standIns []*manifest.Object) {
	missing := sets.New[kube.Name]()
	for _, object := range objects {
		for _, reference := range kube.References(object.Unstructured) {
			if !reference.Loose && !reference.Made && !kube.IsClusterScoped(reference.To.Kind) {
				missing.Insert(reference.To)
			}
		}
	}
	for _, object := range slices.Concat(objects, r.Beside) {
		missing.Delete(kube.NameOf(object.Unstructured))
	}
	if len(missing) == 0 {
		return nil
	}
	offline := r.Options
	offline.Cluster = nil
	first, _ := r.render(ctx, false, newLookups(offline).function(ctx)) // a chart that cannot be rendered so makes nothing so
	for _, object := range first.Objects {
		if missing.Has(kube.NameOf(object.Unstructured)) && !annotation.IsShared(object) {
			standIn := &manifest.Object{Unstructured: &unstructured.Unstructured{}, File: object.File, Line: object.Line, FromChart: true}
			standIn.SetGroupVersionKind(object.GroupVersionKind())
			standIn.SetName(object.GetName())
			standIns = append(standIns, standIn)
		}
	}
	return standIns
}
