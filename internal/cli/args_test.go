package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNormalizeArgs(t *testing.T) {
	for given, want := range map[string]string{
		"deploy ns ctx -f a b --no-prune":      "deploy ns ctx --filenames=a --filenames=b --no-prune=true",
		"deploy -f=a b -f c":                   "deploy --filenames=a --filenames=b --filenames=c",
		"deploy -fa - -R":                      "deploy --filenames=a --filenames=- --recursive=true",
		"deploy --prune":                       "deploy --no-prune=false",
		"deploy --prune F ns":                  "deploy --no-prune=true ns",
		"deploy --prune=false":                 "deploy --no-prune=true",
		"deploy --skip-prune":                  "deploy --no-prune=true",
		"deploy --no-prune=false":              "deploy --no-prune=false",
		"deploy --verify_result t":             "deploy --no-verify-result=false",
		"deploy --no-adopt --skip-adopt-all":   "deploy --adopt=false --adopt-all=false",
		"deploy --skip-wait":                   "deploy --skip-wait=true",
		"deploy --prune=maybe":                 "deploy --no-prune=maybe",
		"deploy --protected-namespaces -f a":   "deploy --protected-namespaces= --filenames=a",
		"deploy --labels a=b c=d ns ctx":       "deploy --labels=a=b --labels=c=d ns ctx",
		"deploy --prune-first a/b c/d ns":      "deploy --prune-first=a/b --prune-first=c/d ns",
		"deploy -l a=b ns":                     "deploy --selector=a=b ns",
		"destroy --skip-selector":              "destroy --skip-selector",
		"deploy --no-selector":                 "deploy --no-selector",
		"destroy --no-selector -y":             "destroy --no-selector=true --yes=true",
		"run --arguments -a -f tpl ns":         "run --arguments=-a --template=tpl ns",
		"run -f tpl -- sh -f a b --no-prune x": "run --template=tpl -- sh -f a b --no-prune x",
		"frobnicate -f a b":                    "frobnicate -f a b",
	} {
		got, _ := normalizeArgs((&app{}).rootCommand("kdeploy"), strings.Fields(given))
		if diff := cmp.Diff(strings.Fields(want), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", given, diff)
		}
	}
}
