package validate

import (
	"strings"
	"testing"
)

func TestDerivedNames(t *testing.T) {
	long := func(length int) string { return "name: " + strings.Repeat("a", length) }
	const set, indexed = "apps/v1 StatefulSet", "{completionMode: Indexed, completions: 11}"
	expect(t, Options{}, false, map[string]string{
		object(set, long(54), ""):                                   "",
		object(set, long(56), ""):                                   "controller-revision-hash label, so no pod can be created; use up to 52",
		object(set, long(64), ""):                                   "a StatefulSet allows 63",
		object(set, "name: db", "spec: {serviceName: db.internal}"): "not valid as its pods' subdomain",
		object(set, "name: db", "spec: {volumeClaimTemplates: [{metadata: {name: a.b}}]}"): "not valid as its pods' volume name",
		object("apps/v1 DaemonSet", long(250), ""):                                         "use up to 242",
		object("batch/v1 Job", long(60), "spec: "+indexed):                                 "",
		object("batch/v1 Job", long(61), "spec: "+indexed):                                 "use up to 60",
		object("batch/v1 CronJob", long(51), "spec: {jobTemplate: {spec: "+indexed+"}}"):   "",
		object("batch/v1 CronJob", long(52), "spec: {jobTemplate: {spec: "+indexed+"}}"):   "use up to 51",
	})
	expect(t, Options{}, true, map[string]string{
		object(set, long(52), ""):                    "",
		object(set, long(53), ""):                    "most changes to its pod template",
		object(set, long(56), "spec: {replicas: 0}"): "no pod can be created",
	})
}
