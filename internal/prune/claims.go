package prune

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// MadeClaims finds the claims that the stack's StatefulSets made: those of the sets that decisions
// send away, and those in recorded, whose sets went earlier. Nothing else shows whose they are,
// since they were never applied. A claim that a StatefulSet which stays would use is left out.
func (s *Scope) MadeClaims(ctx context.Context, decisions []Decision, recorded []types.UID) ([]inventory.Object, error) {
	going := map[types.UID]*unstructured.Unstructured{}
	for _, decision := range decisions {
		if decision.Goes() && decision.Kind.GroupKind() == workload.StatefulSet && len(claimTemplates(decision.Whole())) > 0 {
			going[decision.GetUID()] = decision.Whole()
		}
	}
	if len(going) == 0 && len(recorded) == 0 {
		return nil, nil
	}
	claims, err := s.Cluster.ListMetadata(ctx, cluster.Claims, "")
	if apierrors.IsForbidden(err) && len(recorded) == 0 {
		if s.Teardown && s.DeleteData {
			return nil, problem.Problem{
				Cause:  "--delete-data cannot find the claims of the stack's StatefulSets, since this account may not list claims",
				Remedy: "grant it list and delete on persistentvolumeclaims",
			}
		}
		return nil, nil // the inventory has named the kinds that this account cannot see
	}
	var all *unstructured.UnstructuredList
	if err == nil {
		all, err = s.Cluster.List(ctx, cluster.StatefulSets.Resource(), s.Cluster.Namespace, metav1.ListOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the claims of the stack's StatefulSets: %w", s.Cluster.Explain(err))
	}
	known := sets.New(recorded...)
	var made []inventory.Object
	for i := range claims {
		claim := &claims[i]
		ours := known.Has(claim.UID)
		for _, set := range going {
			ours = ours || namedFor(set, claim) && labelledFor(set, claim)
		}
		if ours && !slices.ContainsFunc(all.Items, func(set unstructured.Unstructured) bool {
			return going[set.GetUID()] == nil && namedFor(&set, claim)
		}) {
			made = append(made, inventory.Object{Kind: cluster.Claims, Object: claim})
		}
	}
	return made, nil
}

// UIDs lists the objects' UIDs, as a stack's record keeps them.
func UIDs(objects []inventory.Object) []types.UID {
	var uids []types.UID
	for _, object := range objects {
		uids = append(uids, object.GetUID())
	}
	return uids
}

func claimTemplates(set *unstructured.Unstructured) []string {
	value, _, _ := unstructured.NestedFieldNoCopy(set.Object, "spec", "volumeClaimTemplates")
	templates, _ := value.([]any)
	var names []string
	for _, template := range templates {
		fields, _ := template.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "metadata", "name")
		names = append(names, name)
	}
	return names
}

func namedFor(set *unstructured.Unstructured, claim metav1.Object) bool {
	return slices.ContainsFunc(claimTemplates(set), func(template string) bool {
		ordinal, found := strings.CutPrefix(claim.GetName(), template+"-"+set.GetName()+"-")
		_, err := strconv.ParseUint(ordinal, 10, 32)
		return found && err == nil
	})
}

// labelledFor reports whether the claim has the labels that the set's controller puts on its claims.
func labelledFor(set *unstructured.Unstructured, claim metav1.Object) bool {
	labels, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	return stack.Selector(labels).Matches(claim.GetLabels())
}
