package operation

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
)

// Definitions holds the annotations of custom kinds' definitions, which say how their objects roll out.
type Definitions map[schema.GroupKind]map[string]string

// ReadDefinitions reads the definitions of the custom kinds among kinds.
func (e Env) ReadDefinitions(ctx context.Context, kinds []cluster.Kind) (Definitions, error) {
	found := make([]map[string]string, len(kinds))
	err := parallel.Each(e.Concurrency, kinds, func(i int, kind cluster.Kind) error {
		if !kind.Custom() {
			return nil
		}
		name := kind.Resource().GroupResource().String()
		definition, err := e.Cluster.Metadata.Resource(cluster.Definitions.Resource()).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsForbidden(err):
			e.Progress.Warn(fmt.Sprintf("this account may not read the definition %s, so any rollout conditions set there are not applied", name))
		case err == nil:
			found[i] = definition.Annotations
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("cannot read the definition %s: %w", name, e.Cluster.Explain(err))
		}
		return nil
	})
	definitions := Definitions{}
	for i, kind := range kinds {
		definitions[kind.GroupKind()] = found[i]
	}
	return definitions, err
}
