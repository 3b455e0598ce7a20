package faults_test

import "strings"

// A template is its kind's base, and one variant of each option. Any combination is valid.
type templateKind struct {
	apiVersion, kind, base string
	options                []option
}

// option is a part of a template that can be left out, left blank or written in several ways.
type option struct {
	variants  []string // YAML to merge into the base, lists item by item
	immutable bool
}

// oneOf puts each variant in the place of % in frame. Leaving the part out is a variant too.
func oneOf(frame string, variants ...string) option {
	o := option{variants: []string{"{}"}}
	for _, variant := range variants {
		o.variants = append(o.variants, strings.Replace(frame, "%", variant, 1))
	}
	return o
}

func (o option) required() option { return option{o.variants[1:], o.immutable} }
func (o option) fixed() option    { return option{o.variants, true} }

const (
	inSpec   = "{spec: {%}}"
	basePod  = "template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, image: busybox}]}}"
	baseTask = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}"
	selects  = "selector: {matchLabels: {app: NAME}}"
)

// podOptions are those of a pod template, which stands in the place of % in frame.
func podOptions(frame string, immutable bool) []option {
	pod := strings.Replace(frame, "%", "template: {spec: {%}}", 1)
	container := strings.Replace(pod, "%", "containers: [{%}]", 1)
	options := []option{
		oneOf(strings.Replace(frame, "%", "template: {metadata: {annotations: %}}", 1), "null", "{}", "{a: b}", "{a: '', c: d}"),
		oneOf(pod, "serviceAccountName: one", "serviceAccountName: two", "serviceAccount: one", "serviceAccountName: ''", "serviceAccountName: null"),
		oneOf(pod, "dnsPolicy: Default", "dnsPolicy: ''", "hostNetwork: false", "terminationGracePeriodSeconds: 5"),
		oneOf(pod, "securityContext: {}", "securityContext: {runAsUser: 1}", "securityContext: {fsGroup: 2}", "securityContext: null"),
		oneOf(pod, "tolerations: []", "tolerations: [{key: a, operator: Exists}]", "imagePullSecrets: [{name: a}]", "imagePullSecrets: []"),
		oneOf(pod, "initContainers: [{name: a, image: busybox}]", "initContainers: [{name: b, image: 'busybox:1'}, {name: a, image: 'busybox:1'}]"),
		oneOf(strings.Replace(pod, "%", "volumes: [{name: v, %}]", 1), "emptyDir: {}", "emptyDir: {medium: Memory}", "configMap: {name: c}",
			"secret: {secretName: s, defaultMode: 256}", "secret: {secretName: s}", "hostPath: {path: /tmp}", "projected: {sources: [{configMap: {name: c}}]}"),
		oneOf(container, "image: 'busybox:1'", "image: 'busybox:latest'", "image: 'busybox:2'"),
		oneOf(container, "imagePullPolicy: Never", "imagePullPolicy: ''", "args: []", "args: [a]", "workingDir: /tmp"),
		oneOf(container, "env: []", "env: null", "env: [{name: A, value: x}]", "env: [{name: A, value: ''}]", "env: [{name: B, value: b}, {name: A, value: a}]",
			"env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}}}]", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
		oneOf(container, "ports: [{containerPort: 80, name: a}]", "ports: [{containerPort: 81, name: a}]", "ports: [{containerPort: 80, protocol: UDP}]",
			"ports: [{containerPort: 80, protocol: UDP}, {containerPort: 80}]"),
		oneOf(container, "resources: {}", "resources: {limits: {cpu: 0.5}}", "resources: {requests: {memory: 1Mi}, limits: {}}", "resources: null"),
		oneOf(strings.Replace(container, "%", "livenessProbe: {%}", 1), "httpGet: {port: 80}", "httpGet: {port: 80, path: /up, scheme: HTTPS}",
			"tcpSocket: {port: 80}, periodSeconds: 3", "exec: {command: [sh]}", "grpc: {port: 80}"),
	}
	for i := range options {
		options[i].immutable = immutable
	}
	return options
}

var templateKinds = []templateKind{
	{"apps/v1", "Deployment", "{spec: {replicas: 0, " + selects + ", " + basePod + "}}", append(podOptions(inSpec, false),
		oneOf("{spec: {strategy: %}}", "null", "{}", "{type: Recreate}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 2}}"),
		oneOf(inSpec, "revisionHistoryLimit: 2", "minReadySeconds: 3", "progressDeadlineSeconds: null"))},
	{"apps/v1", "StatefulSet", "{spec: {replicas: 0, serviceName: db, " + selects + ", " + basePod + "}}", append(podOptions(inSpec, false),
		oneOf("{spec: {updateStrategy: %}}", "{}", "{type: OnDelete}", "{rollingUpdate: {partition: 1}}"),
		oneOf("{spec: {persistentVolumeClaimRetentionPolicy: %}}", "{whenScaled: Delete}", "{}"),
		oneOf(inSpec, "podManagementPolicy: OrderedReady", "podManagementPolicy: ''", "volumeClaimTemplates: []", "podManagementPolicy: Parallel").fixed())},
	{"apps/v1", "DaemonSet", "{spec: {" + selects + ", " + strings.Replace(basePod, "containers", "nodeSelector: {no-such: node}, containers", 1) + "}}", append(podOptions(inSpec, false),
		oneOf("{spec: {updateStrategy: %}}", "{}", "{type: OnDelete}", "{rollingUpdate: {maxUnavailable: 2}}"))},
	{"batch/v1", "Job", "{spec: {suspend: true, " + baseTask + "}}", append(podOptions(inSpec, true)[:2],
		oneOf(inSpec, "parallelism: 2", "parallelism: 2, completions: 1", "completions: null").fixed(),
		oneOf(inSpec, "backoffLimit: 1", "backoffLimit: null"),
		oneOf(inSpec, "activeDeadlineSeconds: 900", "ttlSecondsAfterFinished: 900"))},
	{"batch/v1", "CronJob", "{spec: {schedule: '0 0 1 1 *', suspend: true, jobTemplate: {spec: {" + baseTask + "}}}}", append(podOptions("{spec: {jobTemplate: {spec: {%}}}}", false),
		oneOf(inSpec, "concurrencyPolicy: Forbid", "concurrencyPolicy: ''", "timeZone: Etc/UTC", "failedJobsHistoryLimit: 4"))},
	{"v1", "Service", "{}", []option{
		oneOf(inSpec, "type: ClusterIP", "type: NodePort", "type: ''", "clusterIP: ''", "type: NodePort, externalTrafficPolicy: Local",
			"type: LoadBalancer", "type: LoadBalancer, externalTrafficPolicy: Local", "clusterIP: None").fixed(),
		oneOf("{spec: {ports: [%]}}", "{port: 80}", "{port: 80, name: a, targetPort: 8080}", "{port: 81, name: a}", "{port: 80, targetPort: ''}",
			"{port: 80, name: a}, {port: 80, name: b, protocol: UDP}").required(),
		oneOf("{spec: {selector: %}}", "{app: a}", "{app: a, tier: b}", "{}", "null"),
		oneOf(inSpec, "sessionAffinity: ClientIP", "sessionAffinity: None", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 9}}"),
		oneOf(inSpec, "ipFamilyPolicy: PreferDualStack", "internalTrafficPolicy: Local", "externalIPs: []"),
	}},
	{"v1", "ConfigMap", "{}", []option{
		oneOf("{data: %}", "null", "{}", "{a: b}", "{a: ''}", "{c: d}"),
		oneOf("{binaryData: %}", "{}", "{z: eg==}"),
	}},
	{"v1", "Secret", "{}", []option{
		oneOf("{%}", "data: {}", "data: {a: aHVudGVyMi1hYmM=}", "data: {a: '', b: aHVudGVyMi14eXo=}"),
		oneOf("{type: %}", "Opaque", "''", "null", "example.com/other").fixed(),
	}},
	{"v1", "PersistentVolumeClaim", "{spec: {accessModes: [ReadWriteOnce], storageClassName: CLASS, resources: {requests: {storage: 1Mi}}}}", []option{
		oneOf(inSpec, "volumeName: ''", "volumeName: null", "selector: null"),
		oneOf(inSpec, "volumeMode: Filesystem", "volumeMode: null", "volumeMode: Block").fixed(),
	}},
	{"networking.k8s.io/v1", "Ingress", "{spec: {rules: [{host: NAME.example.com}]}}", []option{
		oneOf("{spec: {defaultBackend: %}}", "null", "{service: {name: a, port: {number: 80}}}", "{service: {name: a, port: {name: http}}}", "{resource: {kind: Bucket, name: b}}"),
		oneOf(inSpec, "tls: []", "tls: [{secretName: a}]", "ingressClassName: a"),
	}},
	{"networking.k8s.io/v1", "NetworkPolicy", "{spec: {podSelector: {}}}", []option{
		oneOf("{spec: {egress: %}}", "[]", "null", "[{}]", "[{ports: [{port: 53}]}]", "[{to: [{namespaceSelector: {}}]}]"),
		oneOf("{spec: {ingress: %}}", "[]", "[{}]", "[{from: [{podSelector: {}}]}]"),
		oneOf("{spec: {policyTypes: %}}", "[]", "null", "[Egress]"),
		oneOf("{spec: {podSelector: {matchLabels: %}}}", "{}", "{app: a}", "{tier: b}"),
	}},
	{"autoscaling/v2", "HorizontalPodAutoscaler", "{spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}}", []option{
		oneOf("{spec: {minReplicas: %}}", "2", "null"),
		oneOf("{spec: {metrics: %}}", "[]", "[{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Mi}}}]"),
		oneOf("{spec: {behavior: %}}", "null", "{scaleUp: {selectPolicy: Min}}", "{scaleDown: {stabilizationWindowSeconds: 9}}"),
	}},
	{"policy/v1", "PodDisruptionBudget", "{}", []option{
		oneOf(inSpec, "minAvailable: 1", "maxUnavailable: 1", "minAvailable: null, maxUnavailable: 2").required(),
		oneOf("{spec: {selector: %}}", "{}", "{matchLabels: {app: a}}", "{matchExpressions: [{key: app, operator: Exists}]}"),
	}},
	{"v1", "ServiceAccount", "{}", []option{
		oneOf("{%}", "automountServiceAccountToken: false", "automountServiceAccountToken: null"),
		oneOf("{imagePullSecrets: %}", "[]", "[{name: a}]"),
	}},
	{"rbac.authorization.k8s.io/v1", "Role", "{}", []option{
		oneOf("{rules: %}", "[]", "[{apiGroups: [''], resources: [pods], verbs: [get]}]", "[{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: []}]"),
	}},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", "{roleRef: {kind: ClusterRole, name: view}}", []option{
		oneOf("{subjects: %}", "[]", "[{kind: User, name: NAME}]", "[{kind: ServiceAccount, name: NAME, apiGroup: ''}]"),
		oneOf("{roleRef: {%}}", "apiGroup: ''", "apiGroup: rbac.authorization.k8s.io"),
	}},
}

var metadataOptions = []option{
	oneOf("{metadata: {annotations: %}}", "null", "{}", "{example.com/a: b}", "{example.com/a: ''}"),
	oneOf("{metadata: {labels: %}}", "{tier: a}", "{tier: ''}"),
}
