package faults_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const masked = "[redacted]"

func canaries(name string) *harness.Manifest {
	return harness.Secret(name, "token="+canary, "plain="+plainCanary, "pin="+shortCanary)
}

// printing gives a pod the canaries of Secret/api, and has it print them before it goes on to then.
func printing(pod *harness.Manifest, then string) *harness.Manifest {
	return pod.SecretEnv("TOKEN", "api", "token").SecretEnv("PLAIN", "api", "plain").SecretEnv("PIN", "api", "pin").
		Does("unready; log token ${TOKEN} url db://u:${PLAIN}@host pin=${PIN}; " + then)
}

func TestCanaryThroughAStacksLife(t *testing.T) {
	inEachMode(t, true, func(c *cage) {
		key := c.NewKey()
		c.traces = append(c.traces, traces(key.Private)...)
		c.Create(key.Secret())
		c.WriteText("app/secrets.ejson", key.Secrets(
			`{"sealed": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"token": `+strconv.Quote(canary)+`}}}`))
		c.Write("app/api.yaml", canaries("api").Labels(ours))
		c.Write("app/web.yaml", harness.Deployment("web").Labels(ours),
			printing(harness.Task("migrate"), "exit 0").Labels(ours), printing(harness.PodTemplate("console"), "exit 0").Labels(ours))
		c.WriteText("keep.txt", "main\n")

		c.run(0, "validate", deployArgs()...)
		c.run(0, "diff", deployArgs()...).Has("token")
		if out := c.run(0, "deploy", deployArgs()...); len(c.mode.args) > 0 {
			out.Has("pin=" + masked)
		}
		c.Expect("Secret/sealed", ".data.token", harness.Base64(canary))
		c.run(0, "run", "--template", "console")
		c.run(0, "label", "-l", ours, "--labels", "team=shop")
		c.run(0, "restart", "--deployments", "web")
		c.run(0, "status", "-l", ours)
		c.run(0, "list")

		// From here on the canaries are only in the live objects and their annotations.
		c.Remove("app/secrets.ejson")
		c.Write("app/api.yaml", harness.Secret("api", "token=changed", "plain=changed", "pin=changed").Labels(ours))
		c.run(0, "diff", deployArgs()...).Has("token")
		c.run(0, "diff", deployArgs("--server-side")...)
		c.run(0, "destroy", "-l", ours, "--dry-run")
		c.run(0, "gc", "--key", "branch", "--keep-from", "keep.txt", "--yes")
		c.Absent("Secret/api", "Secret/sealed")
	})
}

func TestCanaryInLiveAnnotations(t *testing.T) {
	inEachMode(t, false, func(c *cage) {
		c.Write("by-kubectl.yaml", canaries("api").Labels(ours).Annotations("example.test/copy="+plainCanary), canaries("dropped").Labels(ours))
		c.Kubectl("apply", "-f", "by-kubectl.yaml").Succeeds()
		// Now only the last-applied annotation has them in full.
		c.Patch("Secret/api", "{data: null, metadata: {annotations: {example.test/backup: '"+harness.Base64(canary)+"'}}}")
		c.Write("app/api.yaml", harness.Secret("api", "token=changed").Labels(ours))
		c.run(0, "diff", deployArgs()...).Has("example.test/copy")
		c.run(0, "deploy", deployArgs()...)
		c.Absent("Secret/dropped")
	})
}

func TestCanaryInTheServersRefusals(t *testing.T) {
	inEachMode(t, false, func(c *cage) {
		c.Write("app/all.yaml", canaries("frozen").Labels(ours).Merge("immutable: true"), harness.Secret("misspelt").Labels(ours))
		c.run(0, "deploy", deployArgs()...)
		c.WriteText("app/all.yaml", c.YAML(
			harness.Secret("frozen", "token=changed").Labels(ours).Merge("immutable: true"),
			canaries("docker").Labels(ours).Merge("{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "+plainCanary+"}}"),
			harness.Service("port").Labels(ours).Merge("spec: {sessionAffinity: "+plainCanary+"}"),
		)+"---\n"+c.YAML(canaries("misspelt").Labels(ours))+"imutable: true\n---\n"+c.YAML(canaries("mistyped").Labels(ours))+"immutable: [1]\n")
		refused := []string{"Secret/frozen", "Secret/docker", "Service/port", "Secret/misspelt", "Secret/mistyped"}
		c.run(1, "diff", deployArgs()...).Has(refused...)
		c.run(1, "deploy", deployArgs("--server-side")...).Has(refused...)
		c.run(1, "deploy", deployArgs("--no-preflight")...).Has("Secret/misspelt")

		// A server in trouble may quote the whole request.
		c.Write("app/all.yaml", canaries("quoted").Labels(ours))
		c.H, _ = c.WithProxy(func(r proxy.Request) proxy.Action {
			if r.Resource != "secrets" || !r.IsWrite() {
				return nil
			}
			return proxy.Fail(apierrors.NewInternalError(fmt.Errorf("cannot store %q", r.Body)))
		})
		c.run(1, "deploy", deployArgs()...).Has("cannot store", masked)
	})
}

// echoSecrets installs a policy that objects to every write of our Secrets, quoting the old and new values.
func echoSecrets(c *cage, action string) {
	quote := func(object string) string {
		return fmt.Sprintf("(%[1]s != null && has(%[1]s.data) && 'token' in %[1]s.data ? %[1]s.data.token + ' ' + %[1]s.data.pin : '')", object)
	}
	const version = "admissionregistration.k8s.io/v1"
	c.Create(harness.Object(version, "ValidatingAdmissionPolicy", c.Namespace).Merge(fmt.Sprintf(`
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [secrets, configmaps]}]
  validations: [{expression: "false", messageExpression: "'I saw ' + %s + ' ' + %s"}]`, c.Namespace, quote("object"), quote("oldObject"))),
		harness.Object(version, "ValidatingAdmissionPolicyBinding", c.Namespace).Merge(
			fmt.Sprintf("spec: {policyName: %s, validationActions: [%s]}", c.Namespace, action)))
	c.Eventually("the policy", func() bool {
		answer := c.Client.CoreV1().RESTClient().Post().Namespace(c.Namespace).Resource("secrets").Param("dryRun", metav1.DryRunAll).
			Body(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, StringData: map[string]string{"k": "v"}}).Do(c.t.Context())
		return strings.Contains(fmt.Sprint(answer.Error(), answer.Warnings()), "I saw")
	})
}

func TestCanaryThatAnEarlierObjectAlsoHeld(t *testing.T) {
	inEachMode(t, false, func(c *cage) {
		c.Write("app/all.yaml", harness.ConfigMap("copy", "token="+plainCanary, "pin=none").Labels(ours), canaries("api").Labels(ours))
		c.run(0, "deploy", deployArgs()...)
		echoSecrets(c, "Warn")

		c.Write("app/all.yaml", harness.ConfigMap("copy", "token=gone", "pin=none").Labels(ours), harness.Secret("api", "token=rotated", "pin=rotated").Labels(ours))
		c.wantEcho(c.run(0, "deploy", append(deployArgs(), "--concurrency", "1")...), "I saw gone none [redacted]")
	})
}

func TestCanaryInAnAdmissionPolicysWords(t *testing.T) {
	for action, code := range map[string]int{"Deny": 1, "Warn": 0} {
		t.Run(action, func(t *testing.T) {
			inEachMode(t, false, func(c *cage) {
				c.Write("app/api.yaml", canaries("api").Labels(ours))
				c.Write("app/more.yaml", canaries("dropped").Labels(ours))
				c.Write("other.yaml", canaries("other").Labels(theirs))
				c.run(0, "deploy", deployArgs()...)
				c.run(0, "deploy", "-f", "other.yaml", "-l", theirs, "--server-side") // so it has no last-applied annotation
				echoSecrets(c, action)

				c.Write("app/api.yaml", harness.Secret("api", "token=changed", "pin=changed").Labels(ours))
				c.Write("app/more.yaml", harness.Secret("new", "token=brand-new", "pin=brand-new").Labels(ours))
				c.wantEcho(c.run(code, "diff", deployArgs()...), "I saw")
				c.wantEcho(c.run(code, "label", "Secret/other", "--labels", "team=shop"), "I saw")
				c.Write("app/api.yaml", harness.ConfigMap("instead").Labels(ours))
				c.Remove("app/more.yaml")
				c.wantEcho(c.run(code, "deploy", deployArgs()...), "I saw")
				c.wantEcho(c.run(code, "destroy", "-l", theirs, "--yes"), "I saw")
			})
		})
	}
}

func TestCanaryInLogsAndEvents(t *testing.T) {
	for name, inTemplates := range map[string]bool{"of the stack's Secret": true, "of someone else's Secret": false} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, false, func(c *cage) {
				if inTemplates {
					c.Write("app/api.yaml", canaries("api").Labels(ours))
				} else {
					c.Create(canaries("api"))
				}
				c.Write("app/all.yaml", printing(harness.Task("migrate"), "exit 3").Labels(ours))
				c.run(1, "deploy", deployArgs()...).Has("token ")

				c.Write("app/all.yaml", printing(harness.Deployment("web"), "exit 3").Labels(ours),
					printing(harness.PodTemplate("console"), "exit 3").Labels(ours))
				c.run(1, "deploy", deployArgs()...).Has("token ")
				c.run(1, "run", "--template", "console").Has("token ")

				c.Create(harness.Object("v1", "Event", "told").Merge(fmt.Sprintf(`
{type: Warning, reason: Told, message: %q, count: 1, lastTimestamp: "2100-01-01T00:00:00Z",
 involvedObject: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: %s, uid: %s}}`,
					"overheard "+canary+" "+harness.Base64(plainCanary), c.Namespace, c.Get("Deployment/web").GetUID())))
				c.run(1, "status", "-l", ours, "--wait").Has("token ", "overheard")
				c.run(1, "restart", "--deployments", "web").Has("token ", "overheard")
			})
		})
	}
}

// wantEcho proves that the policy's words came, unless they were a warning in the mode that hides those.
func (c *cage) wantEcho(out *harness.Output, words string) {
	c.t.Helper()
	if out.Code != 0 || !slices.Contains(c.mode.env, "LEVEL=error") {
		out.Has(words)
	}
}
