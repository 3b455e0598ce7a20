package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// referenceField is a field that holds the name of another object: one in the same namespace, or a cluster-scoped one.
type referenceField struct {
	path     string // a pattern, as Block.Strings takes it
	kind     schema.GroupKind
	ofKind   bool // it counts only where the field "kind" beside it names this kind
	typed    bool // the fields beside it may name another kind and group, which makes it optional
	optional bool // it is no reason to keep the object that it names
	exposed  bool // the pod's containers can read the object's content

	// makes reports whether a controller makes the named object for this one. The reference is then optional.
	makes func(referrer map[string]any) bool
}

// The table of references. Isolation, prune, masking and the rollout all read it, so a new field is one line here.
// The rows for operators' kinds are in operators.go.
var (
	inContainer = []referenceField{
		{path: "env[].valueFrom.configMapKeyRef.name", kind: ConfigMap, exposed: true},
		{path: "env[].valueFrom.secretKeyRef.name", kind: Secret, exposed: true},
		{path: "envFrom[].configMapRef.name", kind: ConfigMap, exposed: true},
		{path: "envFrom[].secretRef.name", kind: Secret, exposed: true},
	}
	inPodSpec = slices.Concat(
		under("initContainers[]", inContainer), under("containers[]", inContainer), under("ephemeralContainers[]", inContainer),
		under("volumes[].ephemeral.volumeClaimTemplate.spec", inPVCSpec),
		[]referenceField{
			{path: "subdomain", kind: Service, optional: true},
			{path: "schedulingGroup.podGroupName", kind: PodGroup, optional: true},
			{path: "serviceAccountName", kind: ServiceAccount},
			{path: "serviceAccount", kind: ServiceAccount},
			{path: "priorityClassName", kind: PriorityClass},
			{path: "runtimeClassName", kind: RuntimeClass},
			{path: "resourceClaims[].resourceClaimName", kind: ResourceClaim},
			{path: "resourceClaims[].resourceClaimTemplateName", kind: ResourceClaimTemplate},
			{path: "imagePullSecrets[].name", kind: Secret},
			{path: "volumes[].persistentVolumeClaim.claimName", kind: PVC},
			{path: "volumes[].ephemeral.volumeClaimTemplate.spec.storageClassName", kind: StorageClass},
			{path: "volumes[].configMap.name", kind: ConfigMap, exposed: true},
			{path: "volumes[].secret.secretName", kind: Secret, exposed: true},
			{path: "volumes[].projected.sources[].configMap.name", kind: ConfigMap, exposed: true},
			{path: "volumes[].projected.sources[].secret.name", kind: Secret, exposed: true},
			{path: "volumes[].csi.nodePublishSecretRef.name", kind: Secret},
			{path: "volumes[].azureFile.secretName", kind: Secret},
			{path: "volumes[].cephfs.secretRef.name", kind: Secret},
			{path: "volumes[].cinder.secretRef.name", kind: Secret},
			{path: "volumes[].flexVolume.secretRef.name", kind: Secret},
			{path: "volumes[].glusterfs.endpoints", kind: Endpoints, optional: true},
			{path: "volumes[].iscsi.secretRef.name", kind: Secret},
			{path: "volumes[].rbd.secretRef.name", kind: Secret},
			{path: "volumes[].scaleIO.secretRef.name", kind: Secret},
			{path: "volumes[].storageos.secretRef.name", kind: Secret},
		},
	)
	inKind = map[schema.GroupKind][]referenceField{
		ServiceAccount: {
			{path: "imagePullSecrets[].name", kind: Secret},
			{path: "secrets[].name", kind: Secret, optional: true},
		},
		Secret: {{path: "metadata.annotations.kubernetes.io/service-account.name", kind: ServiceAccount, optional: true}},
		Ingress: {
			{path: "spec.tls[].secretName", kind: Secret, makes: asksForCertificate},
			{path: "spec.ingressClassName", kind: IngressClass},
			{path: "spec.defaultBackend.service.name", kind: Service},
			{path: "spec.defaultBackend.resource.name", typed: true},
			{path: "spec.rules[].http.paths[].backend.service.name", kind: Service},
			{path: "spec.rules[].http.paths[].backend.resource.name", typed: true},
			{path: "metadata.annotations.cert-manager.io/issuer", kind: Issuer, optional: true},
			{path: "metadata.annotations.nginx.ingress.kubernetes.io/auth-secret", kind: Secret, optional: true},
			{path: "metadata.annotations.nginx.ingress.kubernetes.io/default-backend", kind: Service, optional: true},
		},
		Endpoints: {
			{path: "subsets[].addresses[].targetRef.name", typed: true},
			{path: "subsets[].notReadyAddresses[].targetRef.name", typed: true},
		},
		EndpointSlice: {
			{path: "metadata.labels.kubernetes.io/service-name", kind: Service, optional: true},
			{path: "endpoints[].targetRef.name", typed: true},
		},
		StatefulSet: append(under("spec.volumeClaimTemplates[].spec", inPVCSpec),
			referenceField{path: "spec.serviceName", kind: Service},
			referenceField{path: "spec.volumeClaimTemplates[].spec.storageClassName", kind: StorageClass},
		),
		PVC:     append(under("spec", inPVCSpec), referenceField{path: "spec.volumeName", kind: PV}),
		PV:      {{path: "spec.claimRef.name", kind: PVC, optional: true}},
		Job:     under("spec.scheduling", inPodGroup),
		CronJob: under("spec.jobTemplate.spec.scheduling", inPodGroup),
		HPA: {
			{path: scaleTargetPath, kind: Deployment, typed: true, optional: true},
			{path: "spec.metrics[].object.describedObject.name", typed: true},
		},
		RoleBinding: {
			{path: "roleRef.name", kind: Role, ofKind: true},
			{path: "roleRef.name", kind: ClusterRole, ofKind: true},
			{path: "subjects[].name", kind: ServiceAccount, ofKind: true, optional: true},
		},
		ClusterRoleBinding: {
			{path: "roleRef.name", kind: ClusterRole},
			{path: "subjects[].name", kind: ServiceAccount, ofKind: true, optional: true},
		},
		Workload: slices.Concat(
			under("spec.podGroupTemplates[]", inPodGroup), under("spec.compositePodGroupTemplates[].podGroupTemplates[]", inPodGroup),
			[]referenceField{{path: "spec.controllerRef.name", typed: true}},
		),
		PodGroup:          under("spec", slices.Concat(inPodGroup, inGroupMember)),
		CompositePodGroup: under("spec", inGroupMember),
	}
	inPVCSpec  = []referenceField{{path: "dataSource.name", typed: true}, {path: "dataSourceRef.name", typed: true}}
	inPodGroup = []referenceField{
		{path: "resourceClaims[].resourceClaimName", kind: ResourceClaim, optional: true},
		{path: "resourceClaims[].resourceClaimTemplateName", kind: ResourceClaimTemplate, optional: true},
	}
	inGroupMember = []referenceField{
		{path: "workloadRef.workloadName", kind: Workload, optional: true},
		{path: "parentCompositePodGroupName", kind: CompositePodGroup, optional: true},
	}
)

const (
	scaleTargetPath = "spec.scaleTargetRef.name"

	// A Role's rule gives the kinds of these names in lists of its own, so permittedNames reads them.
	resourceNamesPath = "rules[].resourceNames[]"
)

func under(parent string, fields []referenceField) []referenceField {
	nested := slices.Clone(fields)
	for i := range nested {
		nested[i].path = parent + "." + nested[i].path
	}
	return nested
}
