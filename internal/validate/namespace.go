package validate

import (
	"fmt"
	"slices"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// DefaultProtected are the namespaces in which nothing is pruned unless the user says otherwise.
var DefaultProtected = []string{"default", "kube-system", "kube-public"}

// Namespace refuses to prune in a protected namespace, and warns of a deploy to one.
func Namespace(namespace string, protected []string, prune bool) (warning string, problems problem.List) {
	switch {
	case namespace == "" || !slices.Contains(protected, namespace):
		return "", nil
	case !prune:
		return fmt.Sprintf("namespace %s is protected: a mistake here can harm the whole cluster", namespace), nil
	}
	return "", problem.List{{
		Cause:  fmt.Sprintf("namespace %s is protected, so nothing may be pruned in it", namespace),
		Remedy: "use another namespace, add --no-prune, or give a --protected-namespaces list without it",
	}}
}
