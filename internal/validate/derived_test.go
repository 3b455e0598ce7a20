package validate

import "testing"

func TestDerivedNames(t *testing.T) {
	const set, indexed = "apps/v1 StatefulSet", "{completionMode: Indexed, completions: 11}"
	expect(t, Options{}, false, map[string]string{
		object(set, nameOfLength(54), ""):                                                        "",
		object(set, nameOfLength(56), ""):                                                        "controller-revision-hash label, so no pod can be created; use up to 52",
		object(set, nameOfLength(64), ""):                                                        "a StatefulSet allows 63",
		object(set, "name: db", "spec: {serviceName: db.internal}"):                              "not valid as its pods' subdomain",
		object(set, "name: db", "spec: {volumeClaimTemplates: [{metadata: {name: a.b}}]}"):       "not valid as its pods' volume name",
		object("apps/v1 DaemonSet", nameOfLength(250), ""):                                       "use up to 242",
		object("batch/v1 Job", nameOfLength(60), "spec: "+indexed):                               "",
		object("batch/v1 Job", nameOfLength(61), "spec: "+indexed):                               "use up to 60",
		object("batch/v1 CronJob", nameOfLength(51), "spec: {jobTemplate: {spec: "+indexed+"}}"): "",
		object("batch/v1 CronJob", nameOfLength(52), "spec: {jobTemplate: {spec: "+indexed+"}}"): "use up to 51",
	})
	expect(t, Options{}, true, map[string]string{
		object(set, nameOfLength(52), ""):                    "",
		object(set, nameOfLength(53), ""):                    "most changes to its pod template",
		object(set, nameOfLength(56), "spec: {replicas: 0}"): "no pod can be created",
	})
}
