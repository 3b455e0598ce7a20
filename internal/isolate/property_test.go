package isolate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/isolate"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/validate"
	"github.com/kdeploy/kdeploy/test/support/check"
)

// component is eight objects that refer to each other, and call another component.
type component struct {
	name, calls, kind string
	headless          bool
}

func (c component) String() string {
	pod := `template: {metadata: {labels: {app: NAME}}, spec: {serviceAccountName: NAME, restartPolicy: Never,
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: CALLS}}}]}},
  volumes: [{name: a, persistentVolumeClaim: {claimName: NAME}}, {name: b, secret: {secretName: NAME}}],
  containers: [{name: a, args: [--verbose], envFrom: [{configMapRef: {name: CALLS}}, {secretRef: {name: OUTSIDE}}], env: [{name: A_HOST, value: CALLS}]}]}}`
	workload := "apiVersion: apps/v1, spec: {selector: {matchLabels: {app: NAME}}, " + pod + "}"
	switch c.kind {
	case "StatefulSet":
		workload = strings.Replace(workload, "spec: {", "spec: {serviceName: NAME, volumeClaimTemplates: [{metadata: {name: data}}], ", 1)
	case "Job":
		workload = "apiVersion: batch/v1, spec: {completionMode: Indexed, completions: 120, " + pod + "}"
	case "CronJob":
		workload = "apiVersion: batch/v1, spec: {jobTemplate: {spec: {completionMode: Indexed, completions: 120, " + pod + "}}}"
	case "Rollout":
		workload = strings.Replace(workload, "apps/v1", "argoproj.io/v1alpha1", 1)
	}
	address := "type: NodePort"
	if c.headless {
		address = "clusterIP: None"
	}
	return strings.NewReplacer("NAME", c.name, "CALLS", c.calls, "OUTSIDE", "0utside").Replace(`---
{kind: ` + c.kind + `, metadata: {name: NAME}, ` + workload + `}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {` + address + `, selector: {app: NAME}, ports: [{port: 80, nodePort: 30080}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {url: "https://CALLS.example.com/api"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: NAME}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME, annotations: {cert-manager.io/cluster-issuer: acme}},
  spec: {tls: [{hosts: [NAME.example.com], secretName: NAME}], rules: [{host: NAME.example.com, http: {paths: [{backend: {service: {name: NAME}}}]}}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: NAME},
  spec: {podSelector: {}, egress: [{to: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [CALLS]}]}}]}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}}}}
`)
}

// randomName has few letters, so that names often start alike, and are told apart only by what is cut off.
func randomName(random *rand.Rand, longest int) string {
	name := []byte(strings.Repeat("a", 1+random.IntN(longest)))
	for range 3 {
		name[random.IntN(len(name))] = "b-"[random.IntN(2)]
	}
	name[0], name[len(name)-1] = 'a', "uvw"[random.IntN(3)]
	return string(name)
}

// forManyApplications calls test with seeded applications, and the options of two branches.
func forManyApplications(t *testing.T, test func(t *testing.T, text string, a, b isolate.Options)) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := sets.List(sets.New(randomName(random, 8), randomName(random, 45), randomName(random, 45)))
		var text strings.Builder
		for _, name := range names {
			kind := []string{"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout"}[random.IntN(6)]
			text.WriteString(component{name, names[random.IntN(len(names))], kind, random.IntN(2) == 0}.String())
		}
		// The branch names are equally long. Otherwise they could collide, as fix with api-db and fix-api with db do,
		// and only a check against the cluster finds that.
		stem := randomName(random, 62)
		a, b := forBranch(stem+"1"), forBranch(stem+"2")
		if random.IntN(3) == 0 {
			a.HostPattern, b.HostPattern = "{name}.{host}", "{name}.{host}"
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, text.String(), a, b) })
	}
}

// takenBy lists what a copy has that no other may.
func takenBy(result isolate.Result) sets.Set[string] {
	taken := sets.New[string]()
	for _, object := range result.Objects {
		taken.Insert(object.Ref().String())
		for _, route := range kube.Routes(object.Unstructured) {
			taken.Insert("host " + route.Host)
		}
		for _, reference := range kube.References(object.Unstructured) {
			if reference.Made || reference.To.Kind == kube.PVC {
				taken.Insert(reference.To.String())
			}
		}
		for range kube.ItemsAt(object.Object, "spec", "volumeClaimTemplates") {
			taken.Insert("PersistentVolumeClaim/data-" + object.GetName() + "-0")
		}
		for _, port := range kube.ItemsAt(object.Object, "spec", "ports") {
			if port["nodePort"] != nil {
				taken.Insert(fmt.Sprint("port ", port["nodePort"]))
			}
		}
	}
	return taken
}

// selections lists which selector of one input matches which pods of another, by their places.
func selections(selecting, selected []*manifest.Object) (pairs []string) {
	for i, object := range selecting {
		for _, selector := range kube.PodSelectors(object.Unstructured) {
			parsed := selector.Selector()
			for j, workload := range selected {
				if set, makesPods := kube.PodLabels(workload.Unstructured); makesPods && parsed.Matches(labels.Set(set)) {
					pairs = append(pairs, fmt.Sprint(i, selector.Path, j))
				}
			}
		}
	}
	return pairs
}

func TestTwoCopiesShareNoNameHostVolumeOrPod(t *testing.T) {
	forManyApplications(t, func(t *testing.T, text string, a, b isolate.Options) {
		first, second := apply(t, text, a), apply(t, text, b)
		check.NoError(t, append(first.Problems, second.Problems...).Err())
		check.Equal(t, "what both have", sets.List(takenBy(first).Intersection(takenBy(second))), nil)
		check.Equal(t, "the other's pods that one selects", selections(first.Objects, second.Objects), nil)
	})
}

// links lists where each reference leads: the place of an object of the input or of its maker, or else a name.
func links(objects []*manifest.Object) (found []string) {
	places := map[kube.Name]int{}
	for i, object := range objects {
		places[kube.NameOf(object.Unstructured)] = i
		for _, reference := range kube.References(object.Unstructured) {
			if reference.Made {
				places[reference.To] = i
			}
		}
	}
	for _, object := range objects {
		for _, reference := range kube.References(object.Unstructured) {
			if place, resolves := places[reference.To]; resolves {
				found = append(found, fmt.Sprint(reference.Path, place))
			} else {
				found = append(found, fmt.Sprint(reference.Path, reference.To))
			}
		}
	}
	return found
}

func TestWhatResolvedBeforeResolvesAfter(t *testing.T) {
	forManyApplications(t, func(t *testing.T, text string, a, _ isolate.Options) {
		before, after := load(t, text, a), apply(t, text, a)
		check.Equal(t, "references", links(after.Objects), links(before))
		check.Equal(t, "selected pods", selections(after.Objects, after.Objects), selections(before, before))

		resolves := map[string]string{}
		for _, object := range after.Objects {
			if object.GetKind() == "Service" {
				resolves[object.GetName()] = object.GetName()
			}
		}
		for _, alias := range after.Aliases {
			resolves[alias.Hostnames[0]] = alias.Service
		}
		for i, object := range after.Objects {
			for _, spec := range kube.PodSpecBlocks(object.Unstructured) {
				old := kube.PodSpecBlocks(before[i].Unstructured)[0].Strings("containers[].env[].value")[0].Value
				check.Equal(t, "the Service behind "+old, resolves[spec.Strings("containers[].env[].value")[0].Value], a.NewName(kube.Service, old, false))
			}
		}
	})
}

func TestEveryNameIsValidAtAnyBranchLength(t *testing.T) {
	forManyApplications(t, func(t *testing.T, text string, a, _ isolate.Options) {
		result := apply(t, text, a)
		findings := validate.Objects(result.Objects, validate.Options{Namespace: a.Namespace, Selector: a.Selector})
		check.NoError(t, slices.Concat(result.Problems, result.Warnings, findings.Problems, findings.Warnings).Err())
		for _, object := range result.Objects {
			for _, route := range kube.Routes(object.Unstructured) {
				for part := range strings.SplitSeq(route.Host, ".") {
					check.Equal(t, "the faults of "+route.Host, validation.IsDNS1123Label(part), nil)
				}
			}
		}
	})
}

func TestMalformedObjectsAreLeftForValidation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, file := range caseFiles(t) {
		input := read(t, file)
		options := forBranch("login")
		options.Share = []string{"*/db"}
		objects := load(t, input, options)
		for range 100 {
			var broken []*manifest.Object
			for _, object := range objects {
				broken = append(broken, &manifest.Object{Unstructured: object.DeepCopy()})
				damage(random, broken[len(broken)-1].Object)
			}
			result := isolate.Apply(broken, options)
			check.Equal(t, "objects that are accounted for", len(result.Objects)+len(result.Skipped), len(broken))
		}
	}
}

// damage gives some values the wrong type.
func damage(random *rand.Rand, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = damage(random, value[key])
		}
	case []any:
		for i := range value {
			value[i] = damage(random, value[i])
		}
	}
	if random.IntN(15) > 0 {
		return value
	}
	return []any{nil, "", ".", "-0", "db", "*.", int64(7), true, []any{}, []any{nil, "db", value}, map[string]any{}, map[string]any{"name": value}}[random.IntN(12)]
}
