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
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kdeploy/kdeploy/internal/result"
)

// stage runs commands in view of the audience, and looks at the cluster behind them.
// After the first error it does nothing, so that the story reads without a check after each line.
type stage struct {
	kdeploy, dir          string
	kubeconfig, namespace string
	cluster               dynamic.Interface
	out                   io.Writer
	err                   error
}

func (s *stage) print(text string) {
	if s.err == nil {
		_, s.err = fmt.Fprintln(s.out, text)
	}
}

func (s *stage) say(text string) { s.print("\n# " + text) }

// claim prints a statement if it holds, and otherwise ends the story.
func (s *stage) claim(statement string, holds bool) {
	if s.err == nil && !holds {
		s.err = fmt.Errorf("it is not true that %s", statement)
	}
	s.print("checked: " + statement)
}

func (s *stage) command(ctx context.Context, verb, flags string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.kdeploy, append([]string{verb, s.namespace}, strings.Fields(flags)...)...)
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.dir, "KUBECONFIG=" + s.kubeconfig, "TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR")}
	return cmd
}

// show prints a kdeploy command, runs it, and expects an exit code.
func (s *stage) show(ctx context.Context, code int, verb, flags string) {
	line := strings.TrimSpace(fmt.Sprintf("kdeploy %s %s %s", verb, s.namespace, flags))
	if s.print("$ " + line); s.err != nil {
		return
	}
	cmd := s.command(ctx, verb, flags)
	cmd.Stdout, cmd.Stderr = s.out, s.out
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		s.err = errors.Join(context.Cause(ctx), err)
	} else if got := cmd.ProcessState.ExitCode(); got != code {
		s.err = fmt.Errorf("%s exited with %d, not %d", line, got, code)
	}
}

// ask repeats a command that writes nothing, out of view, for its result.
func (s *stage) ask(ctx context.Context, verb, flags string) (res result.Result) {
	if s.err != nil {
		return res
	}
	document, runErr := s.command(ctx, verb, flags+" -o json").Output()
	if err := json.Unmarshal(document, &res); err != nil {
		s.err = fmt.Errorf("kdeploy %s gave no result: %w", verb, errors.Join(runErr, err))
	}
	return res
}

func (s *stage) remove(name string) {
	if s.print("$ rm " + name); s.err == nil {
		s.err = os.Remove(filepath.Join(s.dir, name))
	}
}

// resources are the kinds that the example uses.
var resources = []schema.GroupVersionResource{
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "podtemplates"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "services"},
	{Group: "apps", Version: "v1", Resource: "deployments"},
	{Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
}

// objects are live ones, by Kind/name.
type objects map[string]unstructured.Unstructured

func (s *stage) look(ctx context.Context, selector string) objects {
	found := objects{}
	for _, resource := range resources {
		if s.err != nil {
			break
		}
		var list *unstructured.UnstructuredList
		if list, s.err = s.cluster.Resource(resource).Namespace(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector}); s.err == nil {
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
