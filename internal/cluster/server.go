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
	where := c.where()
	if cause, ok := errors.AsType[noCredentials](err); ok {
		return problem.Problem{
			Cause:  fmt.Sprintf("the credential plugin for the cluster at %s failed: %s", where, cause),
			Remedy: "log in again, or correct the user's exec entry in the kubeconfig",
		}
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

// ExplainFinal is Explain for a command's final error: a server error that nothing else has explained gets a remedy too.
func (c *Client) ExplainFinal(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var explained []error
		for _, each := range joined.Unwrap() {
			explained = append(explained, c.ExplainFinal(each))
		}
		return errors.Join(explained...)
	}
	err = c.Explain(err)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && (status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)) {
		return problem.Problem{Cause: err.Error(), Remedy: "run the command again when the cluster is well"}
	}
	return err
}

func (c *Client) where() string {
	if c.Context == "" {
		return c.config.Host
	}
	return fmt.Sprintf("%s (context %s)", c.config.Host, c.Context)
}

// explainFirst is Explain for the first requests of a command, whose errors nothing else puts in context.
func (c *Client) explainFirst(what string, err error) error {
	if explained, worded := errors.AsType[problem.Problem](c.Explain(err)); worded {
		return explained
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.Problem{
		Cause:  fmt.Sprintf("cannot %s of the cluster at %s: %v", what, c.where(), err),
		Remedy: "check the server in the kubeconfig, or run the command again when the cluster is well",
	}
}

// VersionWarning says what is wrong with the server's version, or returns "".
func (c *Client) VersionWarning(ctx context.Context) string {
	info, err := decode[version.Info](FewRetries(ctx), c.rest.Get().AbsPath("/version"))
	if err != nil {
		return ""
	}
	if running, err := utilversion.ParseGeneric(info.GitVersion); err != nil || running.AtLeast(utilversion.MustParseGeneric(oldestServer)) {
		return ""
	}
	return fmt.Sprintf("the cluster runs Kubernetes %s; before %s a misspelt field may be dropped instead of refused", info.GitVersion, oldestServer)
}
