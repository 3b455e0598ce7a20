package destroy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/isolate"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/plan"
)

// renewAliases points a stored task's host aliases at the stack's Services as they are now. An address that a Service
// has lost since the task was stored may be another stack's, and such a task often drops a database.
func (d *destroyer) renewAliases(ctx context.Context, task *manifest.Object, stackName string) error {
	if stackName == "" {
		return nil
	}
	services, _ := d.catalog.Lookup(kube.Service.WithVersion("v1"))
	for _, spec := range kube.PodSpecs(task.Unstructured) {
		for _, alias := range kube.ItemsAt(spec, "hostAliases") {
			hostnames, _, _ := unstructured.NestedStringSlice(alias, "hostnames")
			if len(hostnames) == 0 || !slices.Contains(hostnames, hostnames[0]+"."+d.Cluster.Namespace+".svc.cluster.local") {
				continue // the template's own
			}
			name := isolate.Options{Name: stackName}.NewName(kube.Service, hostnames[0], false)
			service, err := d.Cluster.Find(ctx, services, name)
			if err != nil {
				return fmt.Errorf("cannot check the host aliases of %s: %w", task.Ref(), d.Cluster.Explain(err))
			}
			if plan.ClusterIP(service) == "" || !d.id.Pairs().Owns(service) {
				return task.Problem(fmt.Sprintf("this task for destroy knows Service/%s as %s, and the stack no longer has that Service, so nothing was deleted", name, hostnames[0]),
					"deploy the stack again, or go on without the task with --skip-tasks")
			}
			alias["ip"] = plan.ClusterIP(service)
		}
	}
	return nil
}
