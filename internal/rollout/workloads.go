package rollout

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// workloadIndex finds the workloads among the targets by the labels of their pods.
type workloadIndex struct {
	targets []Target
	byPair  map[string][]*unstructured.Unstructured // built on first use
}

func (p *workloadIndex) selectedBy(labels map[string]string) *unstructured.Unstructured {
	if p.byPair == nil {
		p.byPair = map[string][]*unstructured.Unstructured{}
		for _, target := range p.targets {
			if kind := kube.KindOf(target.Object); kind == kube.PodTemplate || kube.IsCustom(kind) { // their verdicts may say nothing of pods
				continue
			}
			podLabels, _ := kube.PodLabels(target.Object)
			for _, pair := range labelPairs(podLabels) {
				p.byPair[pair] = append(p.byPair[pair], target.Object)
			}
		}
	}
	for _, candidate := range p.byPair[rarestLabel(labels, func(pair string) int { return len(p.byPair[pair]) })] {
		if makesPodsWith(candidate, labels) {
			return candidate
		}
	}
	return nil
}

func makesPodsWith(object *unstructured.Unstructured, labels map[string]string) bool {
	podLabels, _ := kube.PodLabels(object)
	return stack.Selector(labels).Matches(podLabels)
}
