package cluster

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// oldestServer is the first release with strict field validation, on which preflight relies.
const oldestServer = "1.27"

// Explain words a failure to reach the server, or to be let in, as a problem with a remedy.
// Other errors pass through.
func (c *Client) Explain(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var explained []error
		for _, each := range joined.Unwrap() {
			explained = append(explained, c.Explain(each))
		}
		return errors.Join(explained...)
	}
	where := c.config.Host
	if c.Context != "" {
		where += fmt.Sprintf(" (context %s)", c.Context)
	}
	if cause, ok := errors.AsType[unreachable](err); ok {
		return problem.Problem{
			Cause:  fmt.Sprintf("cannot reach the cluster at %s: %s", where, cause),
			Remedy: "check the network, and the server and credentials in the kubeconfig",
		}
	}
	if apierrors.IsUnauthorized(err) {
		return problem.Problem{
			Cause:  fmt.Sprintf("the cluster at %s rejects the credentials", where),
			Remedy: "they may have expired; log in again or renew the token",
		}
	}
	return err
}

// CheckNamespace makes sure that the client's namespace exists, and returns its labels.
// An account that may not read namespaces gets the benefit of the doubt.
func (c *Client) CheckNamespace(ctx context.Context) (labels map[string]string, err error) {
	namespace, err := c.Find(ctx, Namespaces, c.Namespace)
	switch {
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, c.Explain(err)
	case namespace == nil:
		return nil, problem.Problem{
			Cause:  fmt.Sprintf("namespace %s does not exist", c.Namespace),
			Remedy: "check its name, or create it with: kubectl create namespace " + c.Namespace,
		}
	}
	return namespace.GetLabels(), nil
}

// VersionWarning says what is wrong with the server's version, or returns "".
func (c *Client) VersionWarning(ctx context.Context) string {
	info, err := decode[version.Info](Impatient(ctx), c.rest.Get().AbsPath("/version"))
	if err != nil {
		return ""
	}
	if running, err := utilversion.ParseGeneric(info.GitVersion); err != nil || running.AtLeast(utilversion.MustParseGeneric(oldestServer)) {
		return ""
	}
	return fmt.Sprintf("the cluster runs Kubernetes %s; before %s a misspelt field may be dropped instead of refused", info.GitVersion, oldestServer)
}
