package faults_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// cannotStart gives a pod a command that the runtime quotes in its error, with a value of Secret/api filled in.
func cannotStart(pod *harness.Manifest) *harness.Manifest {
	return pod.SecretEnv("URL", "api", "plain").Does("fail-start").Labels(ours).
		Pod(func(spec *corev1.PodSpec) { spec.Containers[0].Command = []string{"/migrate $(URL)"} })
}

// forbidSecret makes Secret/api unreadable for kdeploy.
func (c *leakDetector) forbidSecret() {
	c.H, _ = c.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Resource == "secrets" && r.ObjectName() == "api" },
		proxy.Fail(apierrors.NewForbidden(corev1.Resource("secrets"), "api", nil))))
}

func TestNoLeakFromStartErrorsOfASecretOutsideTheDeploy(t *testing.T) {
	for name, shown := range map[string]string{"readable": "/migrate " + masked, "forbidden": "may quote a Secret that could not be masked"} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, false, func(c *leakDetector) {
				c.Create(secretWithValues("api"))
				if name == "forbidden" {
					c.forbidSecret()
				}
				for _, task := range []*harness.Manifest{harness.Task("migrate"), harness.Job("migrate").Annotations("kdeploy/predeployed=true")} {
					c.Write("app/all.yaml", cannotStart(task))
					c.run(1, "deploy", deployArgs()...).Has(shown)
					c.run(1, "status", "-l", ours).Has(shown)
				}
				c.Write("app/all.yaml", cannotStart(harness.Deployment("web")), cannotStart(harness.PodTemplate("console")))
				c.run(1, "deploy", deployArgs()...).Has(shown)
				c.run(1, "run", "--template", "console").Has(shown)
				c.run(1, "status", "-l", ours, "--wait").Has(shown)
				c.run(1, "restart", "--deployments", "web").Has(shown)
			})
		})
	}
}

func TestNoLeakFromLogsWhoseSecretCannotBeRead(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		c.Create(secretWithValues("api"))
		direct := c.H
		c.forbidSecret()
		c.Write("app/all.yaml", printsSecrets(harness.Task("migrate"), "exit 3").Labels(ours))
		c.run(1, "deploy", deployArgs()...).Has("exit code 3", "the output of Pod/migrate is not shown", "may not get it")

		c.H = direct
		c.Delete("Secret/api")
		c.run(1, "status", "-l", ours).Has("exit code 3", "it no longer exists")
	})
}
