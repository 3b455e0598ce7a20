package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
)

const revisionKey = "example.com/revision"

// kinds are each kind's resource, and the rest of its manifest given its name and revision.
var kinds = []struct {
	resource schema.GroupVersionResource
	kind     string
	body     string
}{
	{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "ConfigMap", "data:\n  service: %[1]s\n  level: \"%[2]d\"\n"},
	{schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, "Secret", "data:\n  token: dG9rZW4tZm9yLXRoZS1iZW5jaG1hcms%[2]d\n"},
	{schema.GroupVersionResource{Version: "v1", Resource: "services"}, "Service", `spec:
  selector: {app: %[1]s, branch: %[3]s}
  ports:
  - {name: http, port: 80, targetPort: 808%[2]d}
`},
	{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, "Deployment", `spec:
  replicas: 0
  selector:
    matchLabels: {app: %[1]s, branch: %[3]s}
  template:
    metadata:
      labels: {app: %[1]s, branch: %[3]s}
    spec:
      containers:
      - name: main
        image: busybox
        imagePullPolicy: IfNotPresent
        env:
        - {name: LEVEL, value: "%[2]d"}
`},
}

// stack is equal numbers of ConfigMaps, Secrets, Services and Deployments.
type stack struct {
	branch string
	size   int
	prefix string // what --isolate puts before its names
	edited bool   // a tenth of its objects are changed, and another tenth are gone
}

// each visits the objects. Whole groups of four are changed or dropped as far as a tenth allows,
// so that a Service keeps its Deployment.
func (s stack) each(visit func(kind int, name string, revision int)) {
	for i := range s.size {
		revision := 1
		if s.edited && i < s.size/10 {
			revision = 2
		}
		// Within the last group the Service goes before the Deployment.
		kind := []int{3, 0, 1, 2}[i%len(kinds)]
		if !s.edited || i < s.size-s.size/10 {
			visit(kind, fmt.Sprintf("%s-app-%d", s.branch, i/len(kinds)), revision)
		}
	}
}

// write lays the stack out as a Helm chart, whose templates folder is plain manifests for the others.
func (s stack) write(chart string) error {
	var text strings.Builder
	s.each(func(k int, name string, revision int) {
		fmt.Fprintf(&text, "---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  labels: {branch: %s}\n  annotations: {%s: \"%d\"}\n",
			kinds[k].resource.GroupVersion(), kinds[k].kind, name, s.branch, revisionKey, revision)
		fmt.Fprintf(&text, kinds[k].body, name, revision, s.branch)
	})
	return writeChart(chart, text.String())
}

func writeChart(chart, manifests string) error {
	return errors.Join(
		os.MkdirAll(filepath.Join(chart, "templates"), 0o750),
		os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: bench\nversion: 1.0.0\n"), 0o600),
		os.WriteFile(filepath.Join(chart, "templates", "stack.yaml"), []byte(manifests), 0o600))
}

// check fails unless the namespace holds exactly the stack's objects, each at its revision.
func (c *benchCluster) check(ctx context.Context, namespace string, s stack) error {
	want, got := map[string]string{}, map[string]string{}
	s.each(func(k int, name string, revision int) { want[kinds[k].kind+"/"+s.prefix+name] = fmt.Sprint(revision) })
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	for _, k := range kinds {
		list, err := client.Resource(k.resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: "branch=" + s.branch})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			got[k.kind+"/"+item.Name] = item.Annotations[revisionKey]
		}
	}
	if !maps.Equal(want, got) {
		return fmt.Errorf("namespace %s is not as the templates say: it has %d objects, and they have %d", namespace, len(got), len(want))
	}
	return nil
}
