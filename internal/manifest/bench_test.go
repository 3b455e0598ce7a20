package manifest

import (
	"bytes"
	"fmt"
	"testing"
)

const benchDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-%[1]d
  labels: {app: web, branch: main}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, branch: main}
    spec:
      automountServiceAccountToken: false
      containers:
      - name: web
        image: example.com/web:1.2.%[1]d
        ports: [{containerPort: 8080}]
        resources:
          requests: {cpu: 0.5, memory: 128Mi}
`

func BenchmarkParse(b *testing.B) {
	for _, input := range []struct {
		name, head, item string
		count            int
	}{
		{"deployments", "", benchDeployment, 200},
		{"distinct numbers", "numbers:\n", "- %d.5\n", 100_000},
	} {
		text := bytes.NewBufferString(input.head)
		for i := range input.count {
			fmt.Fprintf(text, input.item, i)
		}
		b.Run(input.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, problems := Parse("a.yaml", text.Bytes()); len(problems) > 0 {
					b.Fatal(problems)
				}
			}
		})
	}
}
