package input

import "github.com/kdeploy/kdeploy/internal/kube"

// Isolation is what --isolate made of the input. It is zero without that flag.
type Isolation struct {
	Name    string              // the stack's, which its objects' names begin with
	Aliases map[string][]string // for each renamed Service that has a cluster IP, its old host names
	Changes []string            // what was renamed and rewritten
	Outside []kube.Name         // what the stack uses that is not its own
}
