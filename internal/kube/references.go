package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// referenceField is a field that holds the name of another object: one in the same namespace, or a cluster-scoped one.
type referenceField struct {
	path    string // "[]" after a step means each item of that list
	kind    schema.GroupKind
	ofKind  bool // it counts only where the field "kind" beside it names this kind
	exposed bool // the pod's containers can read the object's content
}

// The table of references. Prune, masking and the rollout all read it, so a new field is one line here.
var (
	inContainer = []referenceField{
		{path: "env[].valueFrom.configMapKeyRef.name", kind: ConfigMap, exposed: true},
		{path: "env[].valueFrom.secretKeyRef.name", kind: Secret, exposed: true},
		{path: "envFrom[].configMapRef.name", kind: ConfigMap, exposed: true},
		{path: "envFrom[].secretRef.name", kind: Secret, exposed: true},
	}
	inPodSpec = slices.Concat(
		under("initContainers[]", inContainer), under("containers[]", inContainer), under("ephemeralContainers[]", inContainer),
		[]referenceField{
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
			{path: "volumes[].iscsi.secretRef.name", kind: Secret},
			{path: "volumes[].rbd.secretRef.name", kind: Secret},
			{path: "volumes[].scaleIO.secretRef.name", kind: Secret},
			{path: "volumes[].storageos.secretRef.name", kind: Secret},
		},
	)
	inKind = map[schema.GroupKind][]referenceField{
		ServiceAccount: {{path: "imagePullSecrets[].name", kind: Secret}},
		Ingress: {
			{path: "spec.tls[].secretName", kind: Secret},
			{path: "spec.ingressClassName", kind: IngressClass},
			{path: "spec.defaultBackend.service.name", kind: Service},
			{path: "spec.rules[].http.paths[].backend.service.name", kind: Service},
		},
		StatefulSet: {
			{path: "spec.serviceName", kind: Service},
			{path: "spec.volumeClaimTemplates[].spec.storageClassName", kind: StorageClass},
		},
		PVC: {{path: "spec.volumeName", kind: PV}},
		RoleBinding: {
			{path: "roleRef.name", kind: Role, ofKind: true},
			{path: "roleRef.name", kind: ClusterRole, ofKind: true},
		},
		ClusterRoleBinding: {{path: "roleRef.name", kind: ClusterRole}},
	}
)

func under(parent string, fields []referenceField) []referenceField {
	nested := slices.Clone(fields)
	for i := range nested {
		nested[i].path = parent + "." + nested[i].path
	}
	return nested
}
