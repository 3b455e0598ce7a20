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

func secretWithValues(name string) *harness.Manifest {
	return harness.Secret(name, "token="+secretValue, "plain="+plainSecret, "pin="+shortSecret)
}

// printsSecrets gives a pod the values of Secret/api. It prints them, and then runs the script in then.
func printsSecrets(pod *harness.Manifest, then string) *harness.Manifest {
	return pod.SecretEnv("TOKEN", "api", "token").SecretEnv("PLAIN", "api", "plain").SecretEnv("PIN", "api", "pin").
		Does("unready; log token ${TOKEN} url db://u:${PLAIN}@host pin=${PIN}; " + then)
}

func TestNoLeakFromCommandsThatSucceed(t *testing.T) {
	inEachMode(t, true, func(c *leakDetector) {
		key := c.NewKey()
		c.encodings = append(c.encodings, encodings(key.Private)...)
		c.Create(key.Secret())
		c.WriteText("app/secrets.ejson", key.Secrets(
			`{"sealed": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"token": `+strconv.Quote(secretValue)+`}}}`))
		c.Write("app/api.yaml", secretWithValues("api").Labels(ours))
		c.Write("app/web.yaml", harness.Deployment("web").Labels(ours),
			printsSecrets(harness.Task("migrate"), "exit 0").Labels(ours), printsSecrets(harness.PodTemplate("console"), "exit 0").Labels(ours))

		c.run(0, "validate", deployArgs()...)
		c.run(0, "diff", deployArgs()...).Has("token")
		if out := c.run(0, "deploy", deployArgs()...); len(c.mode.args) > 0 {
			out.Has("pin=" + masked)
		}
		c.Expect("Secret/sealed", ".data.token", harness.Base64(secretValue))
		c.run(0, "run", "--template", "console")
		c.run(0, "label", "-l", ours, "--labels", "team=shop")
		c.run(0, "restart", "--deployments", "web")
		c.run(0, "status", "-l", ours)
		c.run(0, "list")

		// From here on the values are only in the live objects and their annotations.
		c.Remove("app/secrets.ejson")
		c.Write("app/api.yaml", harness.Secret("api", "token=changed", "plain=changed", "pin=changed").Labels(ours))
		c.run(0, "diff", deployArgs()...).Has("token")
		c.run(0, "diff", deployArgs("--server-side")...)
		c.run(0, "destroy", "-l", ours, "--dry-run")
		c.WriteText("keep.txt", "main\n")
		c.run(0, "gc", "--key", "branch", "--keep-from", "keep.txt", "--yes")
		c.Absent("Secret/api", "Secret/sealed")
	})
}

func TestNoLeakFromLiveAnnotations(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		c.Write("by-kubectl.yaml", secretWithValues("api").Labels(ours).Annotations("example.test/copy="+plainSecret), secretWithValues("dropped").Labels(ours))
		c.Kubectl("apply", "-f", "by-kubectl.yaml").Succeeds()
		// Now only the last-applied annotation has them in full.
		c.Patch("Secret/api", "{data: null, metadata: {annotations: {example.test/backup: '"+harness.Base64(secretValue)+"'}}}")
		c.Write("app/api.yaml", harness.Secret("api", "token=changed").Labels(ours))
		c.run(0, "diff", deployArgs()...).Has("example.test/copy")
		c.run(0, "deploy", deployArgs()...)
		c.Absent("Secret/dropped")
	})
}

func TestNoLeakFromTheServersRefusals(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		c.Write("app/all.yaml", secretWithValues("frozen").Labels(ours).Merge("immutable: true"), harness.Secret("misspelt").Labels(ours))
		c.run(0, "deploy", deployArgs()...)
		c.WriteText("app/all.yaml", c.YAML(
			harness.Secret("frozen", "token=changed").Labels(ours).Merge("immutable: true"),
			secretWithValues("docker").Labels(ours).Merge("{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "+plainSecret+"}}"),
			harness.Service("port").Labels(ours).Merge("spec: {sessionAffinity: "+plainSecret+"}"),
		)+"---\n"+c.YAML(secretWithValues("misspelt").Labels(ours))+"imutable: true\n---\n"+c.YAML(secretWithValues("mistyped").Labels(ours))+"immutable: [1]\n")
		refused := []string{"Secret/frozen", "Secret/docker", "Service/port", "Secret/misspelt", "Secret/mistyped"}
		c.run(1, "diff", deployArgs()...).Has(refused...)
		c.run(1, "deploy", deployArgs("--server-side")...).Has(refused...)
		c.run(1, "deploy", deployArgs("--no-preflight")...).Has("Secret/misspelt")

		// A server in trouble may quote the whole request.
		c.Write("app/all.yaml", secretWithValues("quoted").Labels(ours))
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
func echoSecrets(c *leakDetector, action string) {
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

func TestNoLeakOfAValueThatAnEarlierObjectAlsoHeld(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		c.Write("app/all.yaml", harness.ConfigMap("copy", "token="+plainSecret, "pin=none").Labels(ours), secretWithValues("api").Labels(ours))
		c.run(0, "deploy", deployArgs()...)
		echoSecrets(c, "Warn")

		c.Write("app/all.yaml", harness.ConfigMap("copy", "token=gone", "pin=none").Labels(ours), harness.Secret("api", "token=rotated", "pin=rotated").Labels(ours))
		c.expectUnlessQuiet(c.run(0, "deploy", append(deployArgs(), "--concurrency", "1")...), "I saw gone none [redacted]")
	})
}

func TestNoLeakFromAdmissionPolicyMessages(t *testing.T) {
	for action, code := range map[string]int{"Deny": 1, "Warn": 0} {
		t.Run(action, func(t *testing.T) {
			inEachMode(t, false, func(c *leakDetector) {
				c.Write("app/api.yaml", secretWithValues("api").Labels(ours))
				c.Write("app/more.yaml", secretWithValues("dropped").Labels(ours))
				c.Write("other.yaml", secretWithValues("other").Labels(theirs))
				c.run(0, "deploy", deployArgs()...)
				c.run(0, "deploy", "-f", "other.yaml", "-l", theirs, "--server-side") // so it has no last-applied annotation
				echoSecrets(c, action)

				c.Write("app/api.yaml", harness.Secret("api", "token=changed", "pin=changed").Labels(ours))
				c.Write("app/more.yaml", harness.Secret("new", "token=brand-new", "pin=brand-new").Labels(ours))
				c.expectUnlessQuiet(c.run(code, "diff", deployArgs()...), "I saw")
				c.expectUnlessQuiet(c.run(code, "label", "Secret/other", "--labels", "team=shop"), "I saw")
				c.Write("app/api.yaml", harness.ConfigMap("instead").Labels(ours))
				c.Remove("app/more.yaml")
				c.expectUnlessQuiet(c.run(code, "deploy", deployArgs()...), "I saw")
				c.expectUnlessQuiet(c.run(code, "destroy", "-l", theirs, "--yes"), "I saw")
			})
		})
	}
}

func TestNoLeakFromLogsAndEvents(t *testing.T) {
	for name, inTemplates := range map[string]bool{"of the stack's Secret": true, "of someone else's Secret": false} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, false, func(c *leakDetector) {
				if inTemplates {
					c.Write("app/api.yaml", secretWithValues("api").Labels(ours))
				} else {
					c.Create(secretWithValues("api"))
				}
				c.Write("app/all.yaml", printsSecrets(harness.Task("migrate"), "exit 3").Labels(ours))
				c.run(1, "deploy", deployArgs()...).Has("token ")

				c.Write("app/all.yaml", printsSecrets(harness.Deployment("web"), "exit 3").Labels(ours),
					printsSecrets(harness.PodTemplate("console"), "exit 3").Labels(ours))
				c.run(1, "deploy", deployArgs()...).Has("token ")
				c.run(1, "run", "--template", "console").Has("token ")

				c.Create(harness.Object("v1", "Event", "told").Merge(fmt.Sprintf(`
{type: Warning, reason: Told, message: %q, count: 1, lastTimestamp: "2100-01-01T00:00:00Z",
 involvedObject: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: %s, uid: %s}}`,
					"overheard "+secretValue+" "+harness.Base64(plainSecret), c.Namespace, c.Get("Deployment/web").GetUID())))
				c.run(1, "status", "-l", ours, "--wait").Has("token ", "overheard")
				c.run(1, "restart", "--deployments", "web").Has("token ", "overheard")
			})
		})
	}
}

// expectUnlessQuiet expects text, unless the command succeeded in the mode that hides warnings and tasks' logs.
func (c *leakDetector) expectUnlessQuiet(out *harness.Output, text string) {
	c.t.Helper()
	if out.Code != 0 || !slices.Contains(c.mode.env, "LEVEL=error") {
		out.Has(text)
	}
}
