package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// runner runs commands and prints them, and reads the cluster to check what they did.
// After the first error it does nothing, so that the steps need no error check after each line.
type runner struct {
	kdeploy, dir          string
	kubeconfig, namespace string
	cluster               dynamic.Interface
	out                   io.Writer
	err                   error
}

func (r *runner) print(text string) {
	if r.err == nil {
		_, r.err = fmt.Fprintln(r.out, text)
	}
}

func (r *runner) say(text string) { r.print("\n# " + text) }

// verify prints a statement if it holds, and otherwise ends the demo.
func (r *runner) verify(statement string, holds bool) {
	if r.err == nil && !holds {
		r.err = fmt.Errorf("it is not true that %s", statement)
	}
	r.print("checked: " + statement)
}

func (r *runner) command(ctx context.Context, verb, flags string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.kdeploy, append([]string{verb, r.namespace}, strings.Fields(flags)...)...)
	cmd.Dir = r.dir
	cmd.Env = []string{"HOME=" + r.dir, "KUBECONFIG=" + r.kubeconfig, "TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR")}
	return cmd
}

// show prints a kdeploy command, runs it, and expects an exit code.
func (r *runner) show(ctx context.Context, code int, verb, flags string) {
	line := strings.TrimSpace(fmt.Sprintf("kdeploy %s %s %s", verb, r.namespace, flags))
	if r.print("$ " + line); r.err != nil {
		return
	}
	cmd := r.command(ctx, verb, flags)
	cmd.Stdout, cmd.Stderr = r.out, r.out
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		r.err = errors.Join(context.Cause(ctx), err)
	} else if got := cmd.ProcessState.ExitCode(); got != code {
		r.err = fmt.Errorf("%s exited with %d, not %d", line, got, code)
	}
}

// query repeats a command that writes nothing, without printing it, for its result.
func (r *runner) query(ctx context.Context, verb, flags string) (res result.Result) {
	if r.err != nil {
		return res
	}
	document, runErr := r.command(ctx, verb, flags+" -o json").Output()
	if err := json.Unmarshal(document, &res); err != nil {
		r.err = fmt.Errorf("kdeploy %s gave no result: %w", verb, errors.Join(runErr, err))
	}
	return res
}

func (r *runner) remove(name string) {
	if r.print("$ rm " + name); r.err == nil {
		r.err = os.Remove(filepath.Join(r.dir, name))
	}
}

// resources are the kinds that the examples use.
var resources = []schema.GroupVersionResource{
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "podtemplates"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "services"},
	{Group: "apps", Version: "v1", Resource: "deployments"},
	{Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
	{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"},
}

// objects are live ones, by Kind/name.
type objects map[string]unstructured.Unstructured

func (r *runner) list(ctx context.Context, selector string) objects {
	found := objects{}
	for _, resource := range resources {
		if r.err != nil {
			break
		}
		var list *unstructured.UnstructuredList
		if list, r.err = r.cluster.Resource(resource).Namespace(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector}); r.err == nil {
			for _, object := range list.Items {
				found[object.GetKind()+"/"+object.GetName()] = object
			}
		}
	}
	return found
}

func (o objects) has(ref string) bool { return o[ref].Object != nil }

// field prints a field's value.
func (o objects) field(ref string, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(o[ref].Object, path...)
	return fmt.Sprint(value)
}

// addressOf is the IP that a workload's host aliases give a host name, or "".
func (o objects) addressOf(host, workload string) string {
	for _, alias := range kube.ItemsAt(kube.MapAt(o[workload].Object, "spec", "template", "spec"), "hostAliases") {
		if hostnames, _, _ := unstructured.NestedStringSlice(alias, "hostnames"); slices.Contains(hostnames, host) {
			return kube.StringAt(alias, "ip")
		}
	}
	return ""
}

// same reports whether nothing but status has moved.
func (o objects) same(later objects) bool {
	for ref, object := range o {
		version := "resourceVersion"
		if object.GetGeneration() > 0 {
			version = "generation"
		}
		for _, name := range []string{"uid", version} {
			if o.field(ref, "metadata", name) != later.field(ref, "metadata", name) {
				return false
			}
		}
	}
	return len(o) == len(later)
}
