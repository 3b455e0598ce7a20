package prune

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// references are the fields of a pod spec that hold, or list, a reference to configuration.
var references = map[string]schema.GroupKind{
	"configMap": workload.ConfigMap, "configMapRef": workload.ConfigMap, "configMapKeyRef": workload.ConfigMap,
	"secret": workload.Secret, "secretRef": workload.Secret, "secretKeyRef": workload.Secret,
	"imagePullSecrets": workload.Secret, "nodePublishSecretRef": workload.Secret, "azureFile": workload.Secret,
}

// Needs lists the ConfigMaps and Secrets without which object's pods cannot start, or an Ingress cannot serve.
func Needs(object *unstructured.Unstructured) []Name {
	kind := workload.KindOf(object)
	path := workload.PodSpecPath(kind)
	switch {
	case kind == schema.GroupKind{Kind: "ServiceAccount"}:
		return collectNeeds(nil, "imagePullSecrets", object.Object["imagePullSecrets"])
	case kind == schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}:
		certificates, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "tls")
		return collectNeeds(nil, "secret", certificates)
	case path == nil:
		return nil
	}
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return collectNeeds(nil, "", spec)
}

func collectNeeds(needs []Name, field string, value any) []Name {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			needs = collectNeeds(needs, field, item)
		}
	case map[string]any:
		kind, refers := references[field]
		for key, below := range value {
			if name, isText := below.(string); refers && isText && (key == "name" || key == "secretName") && value["optional"] != true {
				needs = append(needs, Name{kind, name})
			}
			needs = collectNeeds(needs, key, below)
		}
	}
	return needs
}

// Need notes that user needs what the objects need.
func (s *Scope) Need(user result.Ref, objects ...*unstructured.Unstructured) {
	for _, object := range objects {
		for _, need := range Needs(object) {
			s.Needed[need] = user
		}
	}
}

// IsConfiguration reports whether objects of kind are what a workload can need.
func IsConfiguration(kind cluster.Kind) bool {
	return kind.GroupKind() == workload.ConfigMap || kind.GroupKind() == workload.Secret
}

// spareNeedsOfWhatStays keeps the configuration of the stack's workloads that are themselves kept.
func (s *Scope) spareNeedsOfWhatStays(ctx context.Context, decisions []Decision) error {
	if !slices.ContainsFunc(decisions, func(d Decision) bool { return d.Goes() && IsConfiguration(d.Kind) }) {
		return nil
	}
	for _, kept := range decisions {
		if !kept.Ours || kept.Goes() || workload.PodSpecPath(kept.Kind.GroupKind()) == nil {
			continue
		}
		live, err := s.Cluster.Find(ctx, kept.Kind, kept.GetName())
		if err != nil {
			return fmt.Errorf("cannot read %s, which stays: %w", kept.Ref(), s.Cluster.Explain(err))
		}
		if live != nil {
			s.Need(kept.Ref(), live)
		}
	}
	for i, decision := range decisions {
		if decision.Goes() {
			decisions[i].Keep = s.whyOwnStays(decision.Object)
		}
	}
	return nil
}
