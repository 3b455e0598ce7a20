package main

import (
	"context"
	"encoding/json"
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

// kinds are each kind's resource, and the rest of its manifest given its name, revision, branch and replicas.
var kinds = []struct {
	resource schema.GroupVersionResource
	kind     string
	body     string
}{
	{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "ConfigMap", "data:\n  service: %[1]s\n  level: \"%[2]v\"\n"},
	{schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, "Secret", "data:\n  token: dG9rZW4tZm9yLXRoZS1iZW5jaG1hcms%[2]v\n"},
	{schema.GroupVersionResource{Version: "v1", Resource: "services"}, "Service", `spec:
  selector: {app: %[1]s, branch: %[3]s}
  ports:
  - {name: http, port: 80, targetPort: 808%[2]v}
`},
	{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, "Deployment", `spec:
  replicas: %[4]d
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
        - {name: LEVEL, value: "%[2]v"}
`},
}

// runningContainer follows a Deployment's body if it is to have a pod. It takes the revision.
const runningContainer = `        command: [sh, -c, "trap exit TERM; httpd -p 808%[1]v -h /tmp; sleep 86400 & wait"]
        readinessProbe: {tcpSocket: {port: 808%[1]v}, periodSeconds: 1}
`

// stack is equal numbers of ConfigMaps, Secrets, Services and Deployments.
type stack struct {
	branch string
	size   int
	prefix string // what --isolate puts before its names
	edited bool   // a tenth of its objects are changed, and another tenth are gone
	// mostServices, unless 0, puts ConfigMaps in the place of any further Services.
	mostServices int

	running   bool // each Deployment has a pod, with a readiness probe
	templated bool // the chart makes the objects from its values, so it is no folder of manifests
}

// each visits the objects. Whole groups of four are changed or dropped as far as a tenth allows,
// so that a Service keeps its Deployment.
func (s stack) each(visit func(kind int, name string, revision int)) {
	for i := range s.size {
		revision := 1
		if s.edited && i < s.size/10 {
			revision = 2
		}
		// The Service comes last in its group, so it is dropped before its Deployment is.
		kind, name := []int{3, 0, 1, 2}[i%len(kinds)], fmt.Sprintf("%s-app-%d", s.branch, i/len(kinds))
		if kinds[kind].kind == "Service" && s.mostServices > 0 && i/len(kinds) >= s.mostServices {
			kind, name = 0, name+"-more"
		}
		if !s.edited || i < s.size-s.size/10 {
			visit(kind, name, revision)
		}
	}
}

// write lays the stack out as a Helm chart. Unless it is templated, its templates folder is plain manifests for the others.
func (s stack) write(chart string) error {
	var text strings.Builder
	if !s.templated {
		s.each(func(k int, name string, revision int) { text.WriteString(s.manifest(k, name, fmt.Sprint(revision))) })
		return writeChart(chart, text.String())
	}
	for k := range kinds {
		fmt.Fprintf(&text, "{{ range $name, $revision := .Values.%s }}\n%s{{ end }}\n", kinds[k].kind, s.manifest(k, "{{ $name }}", "{{ $revision }}"))
	}
	revisions := map[string]map[string]int{}
	for _, k := range kinds {
		revisions[k.kind] = map[string]int{}
	}
	s.each(func(k int, name string, revision int) { revisions[kinds[k].kind][name] = revision })
	values, err := json.Marshal(revisions)
	return errors.Join(err, writeChart(chart, text.String()), os.WriteFile(filepath.Join(chart, "values.yaml"), values, 0o600))
}

func (s stack) manifest(k int, name, revision string) string {
	text := fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  labels: {branch: %s}\n  annotations: {%s: \"%s\"}\n",
		kinds[k].resource.GroupVersion(), kinds[k].kind, name, s.branch, revisionKey, revision)
	if s.running && kinds[k].kind == "Deployment" {
		return text + fmt.Sprintf(kinds[k].body, name, revision, s.branch, 1) + fmt.Sprintf(runningContainer, revision)
	}
	return text + fmt.Sprintf(kinds[k].body, name, revision, s.branch, 0)
}

func templatesOf(chart string) string { return filepath.Join(chart, "templates") }

func writeChart(chart, manifests string) error {
	return errors.Join(
		os.MkdirAll(templatesOf(chart), 0o750),
		os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: bench\nversion: 1.0.0\n"), 0o600),
		os.WriteFile(filepath.Join(templatesOf(chart), "stack.yaml"), []byte(manifests), 0o600))
}

// check fails unless the namespace holds exactly the stack's objects, each at its revision.
func (c *benchCluster) check(ctx context.Context, namespace string, s stack) error {
	want, got := map[string]string{}, map[string]string{}
	s.each(func(k int, name string, revision int) { want[kinds[k].kind+"/"+s.prefix+name] = fmt.Sprint(revision) })
	client, err := metadata.NewForConfig(c.config)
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
	if s.running {
		return c.checkRolledOut(ctx, namespace)
	}
	return nil
}

// checkRolledOut catches a program that did not wait.
func (c *benchCluster) checkRolledOut(ctx context.Context, namespace string) error {
	deployments, err := c.admin.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if now := d.Status; now.ObservedGeneration != d.Generation || now.UpdatedReplicas != 1 || now.Replicas != 1 || now.AvailableReplicas != 1 {
			return fmt.Errorf("the program ended before Deployment/%s in namespace %s had rolled out", d.Name, namespace)
		}
	}
	return nil
}
