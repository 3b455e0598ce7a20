package stacks_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// variant builds one of the many forms of an object that the generated stacks may have.
type variant func(random *rand.Rand) *harness.Manifest

func somePairs(random *rand.Rand, prefix string) (pairs []string) {
	for _, key := range []string{"ONE", "TWO", "THREE"} {
		if n := random.IntN(3); n > 0 {
			pairs = append(pairs, fmt.Sprintf("%s=%s-%d", key, prefix, n))
		}
	}
	return pairs
}

var variants = []variant{
	func(r *rand.Rand) *harness.Manifest {
		return harness.ConfigMap("plain", somePairs(r, "line\nbreak")...)
	},
	func(r *rand.Rand) *harness.Manifest {
		return harness.ConfigMap("tagged").Labels(somePairs(r, "label")...).Annotations(somePairs(r, "note")...)
	},
	func(r *rand.Rand) *harness.Manifest {
		return harness.ConfigMap("common", somePairs(r, "data")...).Annotations(shared)
	},
	func(r *rand.Rand) *harness.Manifest {
		return harness.ConfigMap("frozen", somePairs(r, "data")...).Annotations("kdeploy/deploy-method-override=replace-force").Merge("immutable: true")
	},
	func(r *rand.Rand) *harness.Manifest {
		return harness.Object("v1", "Secret", "api").Merge(fmt.Sprintf("data: {one: c2VjcmV0LW9uZS0%d, two: c2VjcmV0LXR3by0%d}", 1+r.IntN(2), 1+r.IntN(2)))
	},
	func(r *rand.Rand) *harness.Manifest {
		return harness.Deployment("web").Replicas(0).Env(somePairs(r, "env")...).
			Merge(fmt.Sprintf("spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 0.%d}}}]}}}", 1+r.IntN(2)))
	},
	func(r *rand.Rand) *harness.Manifest { return harness.CronJob("nightly").Env(somePairs(r, "env")...) },
	func(r *rand.Rand) *harness.Manifest {
		return harness.Service("web").Merge(fmt.Sprintf("spec: {type: %s, ports: [{name: http, port: 80, targetPort: %d}]}", []string{"ClusterIP", "NodePort"}[r.IntN(2)], 80+r.IntN(2)))
	},
}

func TestDiffPredictsWhatDeployDoes(t *testing.T) {
	t.Parallel()
	for seed, flags := range [][]string{nil, {"--labels", "team=a"}, {"--server-side", "--force-conflicts"}} {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			h := harness.New(t)
			random := rand.New(rand.NewPCG(uint64(seed)+1, 0))
			forms := make([]uint64, len(variants))
			seen := map[result.Action]bool{}
			for range 7 {
				manifests := []*harness.Manifest{harness.ConfigMap("always-there", "key=value")}
				for i, build := range variants {
					if random.IntN(3) > 0 {
						forms[i] = random.Uint64()
					}
					if random.IntN(4) > 0 {
						manifests = append(manifests, build(rand.New(rand.NewPCG(forms[i], 0))))
					}
				}
				if random.IntN(3) == 0 && h.Exists("ConfigMap/always-there") {
					h.Patch("ConfigMap/always-there", "data: {key: edited, extra: by-hand}")
				}
				args := with(stackOf(h, "branch=a", manifests...), inJSON(with(flags, "--no-verify-result", "--max-prune", "100%")...)...)
				for _, resource := range checkPrediction(t, h, args) {
					seen[resource.Action] = true
				}
			}
			for _, action := range []result.Action{result.Created, result.Configured, result.Replaced, result.Unchanged, result.Pruned} {
				check.Equal(t, "whether the sequence had an object "+string(action), seen[action], true)
			}
		})
	}
}

func checkPrediction(t *testing.T, h *harness.H, args []string) []result.Resource {
	t.Helper()
	plan := h.Run("diff", args...).Succeeds().Result().Resources
	before, texts := h.Snapshot("branch=a"), map[string]string{}
	for _, resource := range plan {
		texts[resource.String()] = storedYAML(t, h, resource.String())
	}
	done := h.Run("deploy", args...).Succeeds().Result().Resources
	check.Equal(t, "actions", actions(done), actions(plan))

	var changes []string
	words := map[result.Action]string{result.Created: "created", result.Configured: "changed", result.Replaced: "replaced", result.Pruned: "deleted"}
	for _, resource := range plan {
		ref := resource.String()
		if word := words[resource.Action]; word != "" {
			changes = append(changes, word+" "+ref)
		}
		switch stored := storedYAML(t, h, ref); {
		case resource.Action == result.Pruned:
		case resource.Kind == "Secret" && resource.Action == result.Configured:
			for _, key := range []string{"one", "two"} {
				line := regexp.MustCompile("(?m)^  " + key + ": .*")
				check.Equal(t, "whether the diff shows a change to "+key, strings.Contains(resource.Diff, "+  "+key+": (hidden, new value)"), line.FindString(texts[ref]) != line.FindString(stored))
			}
		default:
			predicted := applyDiff(t, texts[ref], resource.Diff)
			if !regexp.MustCompile("^" + placeholder.ReplaceAllString(regexp.QuoteMeta(predicted), `\S+`) + "$").MatchString(stored) {
				check.Equal(t, ref+" after its diff\n"+resource.Diff, stored, predicted)
			}
		}
	}
	before.Changed(changes...)
	return plan
}

var placeholder = regexp.MustCompile(`\\\((hidden|assigned by the server)\\\)`)

func actions(resources []result.Resource) map[string]result.Action {
	all := map[string]result.Action{}
	for _, resource := range resources {
		all[resource.String()] = resource.Action
	}
	return all
}

// storedYAML is an object without its status and server-set metadata, or "" if there is none.
func storedYAML(t *testing.T, h *harness.H, ref string) string {
	t.Helper()
	if !h.Exists(ref) {
		return ""
	}
	object := h.Get(ref).Object
	delete(object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision"} {
		unstructured.RemoveNestedField(object, "metadata", "annotations", key)
	}
	text, err := yaml.Marshal(object)
	check.NoError(t, err)
	return string(text)
}

// applyDiff is patch(1) with no fuzz.
func applyDiff(t *testing.T, text, diff string) string {
	t.Helper()
	old, next := slices.Collect(strings.Lines(text)), 0
	var patched []string
	for i, line := range slices.Collect(strings.Lines(diff)) {
		switch {
		case i < 2: // the names
		case line[0] == '@':
			var start int
			_, err := fmt.Sscanf(line, "@@ -%d", &start)
			check.NoError(t, err)
			for ; next < start-1; next++ {
				patched = append(patched, old[next])
			}
		case line[0] == '+':
			patched = append(patched, line[1:])
		case next == len(old) || old[next] != line[1:]:
			t.Fatalf("the diff does not fit the live object at line %d:\n%s\n%s", next+1, diff, text)
		default:
			if next++; line[0] == ' ' {
				patched = append(patched, line[1:])
			}
		}
	}
	return strings.Join(append(patched, old[next:]...), "")
}
