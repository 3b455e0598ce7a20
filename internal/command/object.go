package command

import (
	"fmt"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// ParseObject reads an argument such as deployment/web.
func ParseObject(catalog *cluster.Catalog, argument string) (kind cluster.Kind, name string, err error) {
	kind, name, valid := catalog.NamedObject(argument)
	if !valid {
		return kind, "", problem.Problem{Cause: fmt.Sprintf("%q is not the kind and name of an object", argument), Remedy: "write KIND/NAME, such as deployment/web"}
	}
	return kind, name, nil
}
