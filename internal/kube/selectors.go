package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SelectorSort says what a selector of pods is for.
type SelectorSort string

// The sorts of selector.
const (
	WorkloadSelector     SelectorSort = "workload"
	ServiceSelector      SelectorSort = "Service"
	BudgetSelector       SelectorSort = "disruption budget"
	PolicySelector       SelectorSort = "network policy"
	PeerSelector         SelectorSort = "network policy peer"
	AffinitySelector     SelectorSort = "affinity"
	AntiAffinitySelector SelectorSort = "anti-affinity"
	SpreadSelector       SelectorSort = "topology spread"
	CustomSelector       SelectorSort = "custom" // spec.selector of a custom kind that makes no pods: it may select something else
)

// selectorField is a field that selects pods.
type selectorField struct {
	holder string // a pattern that leads to the map that has the field
	key    string
	sort   SelectorSort
	plain  bool // it is a map of labels, not a LabelSelector
}

var (
	ofWorkload      = []selectorField{{holder: "spec", key: "selector", sort: WorkloadSelector}}
	selectorsInKind = map[schema.GroupKind][]selectorField{
		Deployment: ofWorkload, ReplicaSet: ofWorkload, StatefulSet: ofWorkload, DaemonSet: ofWorkload, Job: ofWorkload, ArgoRollout: ofWorkload,

		CronJob:               {{holder: "spec.jobTemplate.spec", key: "selector", sort: WorkloadSelector}},
		ReplicationController: {{holder: "spec", key: "selector", sort: WorkloadSelector, plain: true}},
		Service:               {{holder: "spec", key: "selector", sort: ServiceSelector, plain: true}},
		PDB:                   {{holder: "spec", key: "selector", sort: BudgetSelector}},
		NetworkPolicy: {
			{holder: "spec", key: "podSelector", sort: PolicySelector},
			{holder: "spec.ingress[].from[]", key: "podSelector", sort: PeerSelector},
			{holder: "spec.egress[].to[]", key: "podSelector", sort: PeerSelector},
		},
	}
	selectorsInPodSpec = []selectorField{
		{holder: "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[]", key: "labelSelector", sort: AffinitySelector},
		{holder: "affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[].podAffinityTerm", key: "labelSelector", sort: AffinitySelector},
		{holder: "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[]", key: "labelSelector", sort: AntiAffinitySelector},
		{holder: "affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[].podAffinityTerm", key: "labelSelector", sort: AntiAffinitySelector},
		{holder: "topologySpreadConstraints[]", key: "labelSelector", sort: SpreadSelector},
	}
)

// PodSelector is one place where an object selects pods.
type PodSelector struct {
	Sort SelectorSort
	Path []string

	holder Block
	field  selectorField
}

// PodSelectors lists the selectors of pods in object. It leaves out those that select nothing, as a Service's empty one does.
func PodSelectors(object *unstructured.Unstructured) []PodSelector {
	kind := KindOf(object)
	if kind == Service && StringAt(object.Object, "spec", "type") == string(corev1.ServiceTypeExternalName) {
		return nil
	}
	fields := selectorsInKind[kind]
	if fields == nil && IsCustom(kind) {
		fields = customSelector(object)
	}
	selectors := selectorsIn(Block{Fields: object.Object}, fields)
	for _, spec := range PodSpecBlocks(object) {
		selectors = append(selectors, selectorsIn(spec, selectorsInPodSpec)...)
	}
	return selectors
}

func customSelector(object *unstructured.Unstructured) []selectorField {
	selector := MapAt(object.Object, "spec", "selector")
	plain := selector["matchLabels"] == nil && selector["matchExpressions"] == nil
	if _, makesPods := PodLabels(object); makesPods {
		return []selectorField{{holder: "spec", key: "selector", sort: WorkloadSelector, plain: plain}}
	}
	if plain {
		return nil
	}
	return []selectorField{{holder: "spec", key: "selector", sort: CustomSelector}}
}

func selectorsIn(root Block, fields []selectorField) (selectors []PodSelector) {
	for _, field := range fields {
		for _, holder := range root.Blocks(field.holder) {
			selector, isMap := holder.Fields[field.key].(map[string]any)
			meansAll := field.sort == PolicySelector && holder.Fields[field.key] == nil
			if meansAll || isMap && (len(selector) > 0 || !field.plain && field.sort != WorkloadSelector) {
				selectors = append(selectors, PodSelector{Sort: field.sort, Path: append(slices.Clip(holder.Path), field.key), holder: holder, field: field})
			}
		}
	}
	return selectors
}

// Selector reads the selector as it now is. A malformed one matches nothing.
func (s PodSelector) Selector() labels.Selector {
	fields := MapAt(s.holder.Fields, s.field.key)
	if s.field.plain {
		fields = map[string]any{"matchLabels": fields}
	}
	return parseSelector(fields)
}

func parseSelector(fields map[string]any) labels.Selector {
	// Most selectors are only pairs, which need no costly conversion.
	if pairs, found, err := unstructured.NestedStringMap(fields, "matchLabels"); found && err == nil && len(fields) == 1 {
		return labels.SelectorFromValidatedSet(pairs)
	}
	var typed metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &typed, true) != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Narrow makes the selector require these labels too, in the object from which it was read. It overwrites their values.
func (s PodSelector) Narrow(pairs map[string]string) {
	for key, value := range pairs {
		if s.field.plain {
			SetAt(s.holder.Fields, value, s.field.key, key)
		} else {
			SetAt(s.holder.Fields, value, s.field.key, "matchLabels", key)
		}
	}
}

// Replace changes the one value that the selector requires for key, in the object from which it was read.
func (s PodSelector) Replace(key, value string) {
	for _, expression := range ItemsAt(s.holder.Fields, s.field.key, "matchExpressions") {
		if expression["key"] == key && expression["operator"] == string(metav1.LabelSelectorOpIn) {
			expression["values"] = []any{value}
		}
	}
	s.Narrow(map[string]string{key: value})
}

// Scope reports where the selector of an object in namespace looks for pods: there, and in any other namespace.
// A selector of namespaces by labels other than their name counts as looking only elsewhere.
func (s PodSelector) Scope(namespace string) (here, elsewhere bool) {
	listed := s.holder.Strings("namespaces[]")
	fields, bySelector := s.holder.Fields["namespaceSelector"].(map[string]any)
	if s.Sort == CustomSelector || len(listed) == 0 && !bySelector {
		return true, false
	}
	for _, each := range listed {
		here, elsewhere = here || each.Value == namespace, elsewhere || each.Value != namespace
	}
	if bySelector {
		selector := parseSelector(fields)
		only, exact := selector.RequiresExactMatch(corev1.LabelMetadataName)
		here = here || selector.Matches(labels.Set{corev1.LabelMetadataName: namespace})
		elsewhere = elsewhere || !exact || only != namespace
	}
	return here, elsewhere
}
