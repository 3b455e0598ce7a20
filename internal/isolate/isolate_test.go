package isolate_test

import (
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/isolate"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/test/support/check"
)

var update = flag.Bool("update", false, "write each case's result into its text file")

// Each YAML file is an input, with any flags in comments. The text file beside it has all that Apply says of it.
func TestCases(t *testing.T) {
	for _, file := range caseFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			input := read(t, file)
			options := forBranch("login")
			for line := range strings.Lines(input) {
				switch name, value, _ := strings.Cut(strings.Trim(line, "# \n"), " "); name {
				case "--share":
					options.Share = append(options.Share, value)
				case "--host-pattern":
					options.HostPattern = value
				case "--release-name":
					options.Release = value
				}
			}
			got := describe(apply(t, input, options))
			expected := strings.TrimSuffix(file, ".yaml") + ".txt"
			if *update {
				check.NoError(t, os.WriteFile(expected, []byte(got), 0o644))
			}
			check.Equal(t, "the result", got, read(t, expected))
		})
	}
}

func describe(result isolate.Result) string {
	var text strings.Builder
	for _, each := range result.Problems {
		fmt.Fprintln(&text, "refused:", each)
	}
	for _, each := range result.Warnings {
		fmt.Fprintln(&text, "warning:", each)
	}
	if len(result.Problems) > 0 {
		return text.String()
	}
	fmt.Fprintln(&text, strings.Join(result.Changes, "\n"))
	for _, each := range result.Aliases {
		fmt.Fprintln(&text, "alias:", each.Service, each.Hostnames)
	}
	for _, each := range result.Skipped {
		fmt.Fprintln(&text, "skipped:", each.Ref())
	}
	fmt.Fprintln(&text, "outside:", result.Outside)
	return text.String()
}

const hostsInput = `
{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {clusterIP: None, ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {serviceName: db}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [{host: shop.example.com}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {%[1]q: %[2]q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {%[1]q: %[2]q}}
`

func TestHostsInSettingsAreRewrittenOnlyWhereTheyAreClear(t *testing.T) {
	const same = ""
	for _, each := range []struct{ key, value, want string }{
		{"DB_HOST", "db", "login-db"},
		{"PGHOST", "db\n", "login-db\n"},
		{"SEEDS", "db, other", "login-db, other"},
		{"HEADLESS_SVC_NAME", "db", "login-db"},
		{"x", "db:5432", "login-db:5432"},
		{"x", "db:$(DB_PORT)", "login-db:$(DB_PORT)"},
		{"x", "db://db:db@db/db?user=db", "db://db:db@login-db/db?user=db"},
		{"x", "postgres://db:5432@db:5432/db", "postgres://db:5432@login-db:5432/db"},
		{"x", "jdbc:postgresql://db/shop", "jdbc:postgresql://login-db/shop"},
		{"x", "root:pw@tcp(db:5432)/db", "root:pw@tcp(login-db:5432)/db"},
		{"x", "mongodb://db-0.db,db-1.db:27017/db", "mongodb://login-db-0.login-db,login-db-1.login-db:27017/db"},
		{"x", "db.shop", "login-db.staging"},
		{"x", "db.shop.svc.cluster.local.", "login-db.staging.svc.cluster.local."},
		{"x", "db.$(NAMESPACE).svc", "login-db.$(NAMESPACE).svc"},
		{"x", "db-$i.db db-${i}.db db-{0...3}.db", "login-db-$i.login-db login-db-${i}.login-db login-db-{0...3}.login-db"},
		{"x", "rabbit@$(POD_NAME).db", "rabbit@$(POD_NAME).login-db"},
		{"x", "_pg._tcp.db.staging.svc", "_pg._tcp.login-db.staging.svc"},
		{"x", "Host=db;Database=db;", "Host=login-db;Database=db;"},
		{"x", `{"host": "db", "name": "db"}`, `{"host": "login-db", "name": "db"}`},
		{"x", "db:\n  host: db\n  user: db", "db:\n  host: login-db\n  user: db"},
		{"x", "until nc -z db 5432; do psql -h db -d db; done", "until nc -z login-db 5432; do psql -h login-db -d db; done"},
		{"x", "${DB_HOST:-db}", "${DB_HOST:-login-db}"},
		{"x", "upstream db { server db:5432; } proxy_pass http://db;", "upstream db { server login-db:5432; } proxy_pass http://db;"},
		{"POSTGRES_USER", "db", same},
		{"x", "app.db /var/lib/db my_db:5432 my-db:5432 db:16 db:16.2 s3://db/x", same},
		{"x", "db.other.svc http://db.example.org db.yaml", same},
		{"WEB_HOST", "web", same},
		{"x", "http://web.shop.svc:80", same},
		{"x", "https://shop.example.com/a https://u:p@Shop.Example.com", "https://login-shop.example.com/a https://u:p@login-shop.example.com"},
		{"x", "next=https%3A%2F%2Fshop.example.com", "next=https%3A%2F%2Flogin-shop.example.com"},
		{"x", "help@shop.example.com cdn.shop.example.com shop.example.com.au myshop.example.com", same},
	} {
		if each.want == same {
			each.want = each.value
		}
		result := apply(t, fmt.Sprintf(hostsInput, each.key, each.value), forBranch("login"))
		secret, err := base64.StdEncoding.DecodeString(kube.StringAt(find(t, result, "Secret/login-a").Object, "data", each.key))
		check.NoError(t, err)
		if got := kube.StringAt(find(t, result, "ConfigMap/login-a").Object, "data", each.key); got != each.want || string(secret) != each.want {
			t.Errorf("%s: %q became %q in a ConfigMap and %q in a Secret, want %q", each.key, each.value, got, secret, each.want)
		}
		for line := range strings.Lines(describe(result)) {
			if strings.Contains(line, "Secret/a:") && (strings.Contains(line, "db") || strings.Contains(line, "example")) {
				t.Errorf("a message tells of a Secret's value: %s", line)
			}
		}
	}
}

func TestASharedObjectIsTheSameForEveryBranch(t *testing.T) {
	input := read(t, "testdata/shared.yaml")
	var copies [2][]map[string]any
	for i, name := range []string{"login", "search"} {
		options := forBranch(name)
		options.Selector["app"] = "shop"
		options.Share = []string{"sts/db", "services/db"}
		result := apply(t, input, options)
		check.NoError(t, result.Problems.Err())
		for _, ref := range []string{"StatefulSet/db", "Service/db", "CronJob/vacuum"} {
			object := find(t, result, ref)
			check.Equal(t, ref+"'s lifecycle", object.GetAnnotations()["kdeploy/lifecycle"], "shared")
			delete(object.Map("metadata"), "labels")
			copies[i] = append(copies[i], object.Object)
		}
		labels, _ := kube.PodLabels(find(t, result, "StatefulSet/db").Unstructured)
		check.Equal(t, "its pods' labels", labels, map[string]string{"app": "shop", "tier": "db"})
	}
	check.Equal(t, "the shared objects", copies[0], copies[1])
}

func TestCustomKindsPodTemplatesGetTheStacksPairs(t *testing.T) {
	result := apply(t, `
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: work}
spec: {jobTargetRef: {template: {spec: {containers: [{name: a}]}}}}`, forBranch("login"))
	check.Equal(t, "labels", find(t, result, "ScaledJob/login-work").Map("spec", "jobTargetRef", "template", "metadata", "labels"), map[string]any{"branch": "login"})
}

func TestOfflineNoNamespaceIsWritten(t *testing.T) {
	options := forBranch("login")
	options.Namespace = ""
	result := apply(t, fmt.Sprintf(hostsInput, "x", "db.shop.svc"), options)
	check.Equal(t, "namespace", find(t, result, "Service/login-db").Field("metadata", "namespace"), nil)
	check.Equal(t, "host", find(t, result, "ConfigMap/login-a").Field("data", "x"), "login-db.shop.svc")
	check.Equal(t, "aliases", result.Aliases, []isolate.Alias{{Service: "login-web", Hostnames: []string{"web", "web.shop", "web.shop.svc", "web.shop.svc.cluster.local"}}})
}

// Live stacks have these names.
func TestNewNamesNeverChange(t *testing.T) {
	options := isolate.Options{Name: "login", Release: "login"}
	long := strings.Repeat("a", 60)
	check.Equal(t, "names", []string{
		options.NewName(kube.Service, "db", false),
		options.NewName(kube.Service, "login-db", false),
		options.NewName(kube.Service, "login-db", true),
		options.NewName(kube.Service, "loginpage", true),
		options.NewName(kube.ConfigMap, long, false),
		options.NewName(kube.StatefulSet, long, false),
	}, []string{"login-db", "login-login-db", "login-db", "login-loginpage", "login-" + long, "login-" + long[:37] + "-1d2ff1bc"})
}

func TestHostPatternsAreChecked(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"": true, "{name}.{host}": true, "{name}--{host}": true, "{name}.preview.example.com": true,
		"{host}": false, "{name}": false, "{name}.{hots}": false, "https://{name}.{host}": false, "*.{name}.{host}": false,
	} {
		check.Equal(t, pattern+" is valid", isolate.CheckHostPattern(pattern) == nil, valid)
	}
}

func BenchmarkApply(b *testing.B) {
	var text strings.Builder
	for i := range 250 {
		text.WriteString(component{name: fmt.Sprintf("part%d", i), calls: fmt.Sprintf("part%d", i/2), kind: "Deployment", headless: i%4 == 0}.String())
	}
	options := forBranch("login")
	objects := load(b, text.String(), options)
	check.Equal(b, "objects", len(objects), 2000)
	for b.Loop() {
		b.StopTimer()
		copies := make([]*manifest.Object, len(objects))
		for i, object := range objects {
			copies[i] = &manifest.Object{Unstructured: object.DeepCopy()}
		}
		b.StartTimer()
		check.NoError(b, isolate.Apply(copies, options).Problems.Err())
	}
}
