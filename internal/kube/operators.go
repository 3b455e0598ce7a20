package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds of widely used operators.
var (
	Certificate           = schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}
	Issuer                = schema.GroupKind{Group: "cert-manager.io", Kind: "Issuer"}
	ExternalSecret        = schema.GroupKind{Group: "external-secrets.io", Kind: "ExternalSecret"}
	SealedSecret          = schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}
	Gateway               = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "Gateway"}
	HTTPRoute             = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}
	GRPCRoute             = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "GRPCRoute"}
	OpenShiftRoute        = schema.GroupKind{Group: "route.openshift.io", Kind: "Route"}
	ArgoRollout           = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}
	ScaledObject          = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}
	ScaledJob             = schema.GroupKind{Group: "keda.sh", Kind: "ScaledJob"}
	KnativeService        = schema.GroupKind{Group: "serving.knative.dev", Kind: "Service"}
	CloudNativePGCluster  = schema.GroupKind{Group: "postgresql.cnpg.io", Kind: "Cluster"}
	ZalandoPostgresql     = schema.GroupKind{Group: "acid.zalan.do", Kind: "postgresql"}
	RabbitmqCluster       = schema.GroupKind{Group: "rabbitmq.com", Kind: "RabbitmqCluster"}
	Kafka                 = schema.GroupKind{Group: "kafka.strimzi.io", Kind: "Kafka"}
	KafkaTopic            = schema.GroupKind{Group: "kafka.strimzi.io", Kind: "KafkaTopic"}
	IstioGateway          = schema.GroupKind{Group: "networking.istio.io", Kind: "Gateway"}
	VirtualService        = schema.GroupKind{Group: "networking.istio.io", Kind: "VirtualService"}
	DestinationRule       = schema.GroupKind{Group: "networking.istio.io", Kind: "DestinationRule"}
	secretStore           = schema.GroupKind{Group: "external-secrets.io", Kind: "SecretStore"}
	analysisTemplate      = schema.GroupKind{Group: "argoproj.io", Kind: "AnalysisTemplate"}
	triggerAuthentication = schema.GroupKind{Group: "keda.sh", Kind: "TriggerAuthentication"}
	knativeRevision       = schema.GroupKind{Group: "serving.knative.dev", Kind: "Revision"}
)

// The table of references, continued. The pod specs in these kinds need no rows.
var (
	inOperatorKind = map[schema.GroupKind][]referenceField{
		Certificate: {
			{path: "spec.secretName", kind: Secret, makes: always},
			{path: "spec.issuerRef.name", kind: Issuer, typed: true},
			{path: "spec.keystores.*.passwordSecretRef.name", kind: Secret},
		},
		Issuer: {
			{path: "spec.ca.secretName", kind: Secret},
			{path: "spec.acme.privateKeySecretRef.name", kind: Secret, makes: always},
		},
		ExternalSecret: {
			{path: "spec.target.name", kind: Secret, optional: true, makes: createsTarget},
			{path: "spec.secretStoreRef.name", kind: secretStore, typed: true},
			{path: "spec.data[].sourceRef.storeRef.name", kind: secretStore, typed: true},
			{path: "spec.dataFrom[].sourceRef.storeRef.name", kind: secretStore, typed: true},
			{path: "spec.dataFrom[].sourceRef.generatorRef.name", kind: schema.GroupKind{Group: "generators.external-secrets.io"}, typed: true},
			{path: "spec.target.template.templateFrom[].configMap.name", kind: ConfigMap},
			{path: "spec.target.template.templateFrom[].secret.name", kind: Secret},
		},
		SealedSecret: {{path: "spec.template.metadata.name", kind: Secret, optional: true}},
		Gateway: {
			{path: "spec.listeners[].tls.certificateRefs[].name", kind: Secret, typed: true, makes: asksForCertificate},
			{path: "spec.tls.backend.clientCertificateRef.name", kind: Secret, typed: true},
			{path: "spec.tls.frontend.default.validation.caCertificateRefs[].name", typed: true},
			{path: "spec.tls.frontend.perPort[].tls.validation.caCertificateRefs[].name", typed: true},
			{path: "spec.infrastructure.parametersRef.name", typed: true},
			{path: "metadata.annotations.cert-manager.io/issuer", kind: Issuer, optional: true},
		},
		HTTPRoute: inGatewayRoute,
		GRPCRoute: inGatewayRoute,
		OpenShiftRoute: {
			{path: "spec.to.name", kind: Service},
			{path: "spec.alternateBackends[].name", kind: Service},
			{path: "spec.tls.externalCertificate.name", kind: Secret},
		},
		ArgoRollout: {
			{path: "spec.workloadRef.name", kind: Deployment, typed: true, optional: true},
			{path: "spec.strategy.blueGreen.activeService", kind: Service},
			{path: "spec.strategy.blueGreen.previewService", kind: Service},
			{path: "spec.strategy.blueGreen.*.templates[].templateName", kind: analysisTemplate, optional: true},
			{path: "spec.strategy.canary.canaryService", kind: Service},
			{path: "spec.strategy.canary.stableService", kind: Service},
			{path: "spec.strategy.canary.pingPong.*", kind: Service},
			{path: "spec.strategy.canary.analysis.templates[].templateName", kind: analysisTemplate, optional: true},
			{path: "spec.strategy.canary.steps[].analysis.templates[].templateName", kind: analysisTemplate, optional: true},
			{path: "spec.strategy.canary.steps[].experiment.analyses[].templateName", kind: analysisTemplate, optional: true},
			{path: "spec.strategy.canary.trafficRouting.*.rootService", kind: Service, optional: true},
			{path: "spec.strategy.canary.trafficRouting.alb.ingress", kind: Ingress, optional: true},
			{path: "spec.strategy.canary.trafficRouting.alb.ingresses[]", kind: Ingress, optional: true},
			{path: "spec.strategy.canary.trafficRouting.nginx.stableIngress", kind: Ingress, optional: true},
			{path: "spec.strategy.canary.trafficRouting.nginx.stableIngresses[]", kind: Ingress, optional: true},
			{path: "spec.strategy.canary.trafficRouting.istio.virtualService.name", kind: VirtualService, optional: true},
			{path: "spec.strategy.canary.trafficRouting.istio.virtualServices[].name", kind: VirtualService, optional: true},
			{path: "spec.strategy.canary.trafficRouting.istio.destinationRule.name", kind: DestinationRule, optional: true},
		},
		ScaledObject: {
			{path: scaleTargetPath, kind: Deployment, typed: true, optional: true},
			{path: "spec.advanced.horizontalPodAutoscalerConfig.name", kind: HPA, makes: always},
			{path: "spec.triggers[].authenticationRef.name", kind: triggerAuthentication, typed: true},
		},
		ScaledJob: {{path: "spec.triggers[].authenticationRef.name", kind: triggerAuthentication, typed: true}},
		triggerAuthentication: {
			{path: "spec.secretTargetRef[].name", kind: Secret},
			{path: "spec.configMapTargetRef[].name", kind: ConfigMap},
		},
		KnativeService: {
			{path: "spec.template.metadata.name", kind: knativeRevision, makes: always},
			{path: "spec.traffic[].revisionName", kind: knativeRevision, optional: true},
		},
		CloudNativePGCluster: append(under("spec", inContainer), []referenceField{
			{path: "spec.serviceAccountName", kind: ServiceAccount},
			{path: "spec.imagePullSecrets[].name", kind: Secret},
			{path: "spec.imageCatalogRef.name", typed: true},
			{path: "spec.superuserSecret.name", kind: Secret},
			{path: "spec.bootstrap.*.secret.name", kind: Secret},
			{path: "spec.bootstrap.initdb.*.secretRefs[].name", kind: Secret, optional: true},
			{path: "spec.bootstrap.initdb.*.configMapRefs[].name", kind: ConfigMap, optional: true},
			{path: "spec.bootstrap.recovery.backup.name", kind: schema.GroupKind{Group: "postgresql.cnpg.io", Kind: "Backup"}, optional: true},
			{path: "spec.certificates.serverCASecret", kind: Secret},
			{path: "spec.certificates.serverTLSSecret", kind: Secret},
			{path: "spec.certificates.clientCASecret", kind: Secret},
			{path: "spec.certificates.replicationTLSSecret", kind: Secret},
			{path: "spec.managed.roles[].passwordSecret.name", kind: Secret},
			{path: "spec.postgresql.ldap.bindSearchAuth.bindPassword.name", kind: Secret},
			{path: "spec.monitoring.customQueriesConfigMap[].name", kind: ConfigMap, optional: true},
			{path: "spec.monitoring.customQueriesSecret[].name", kind: Secret, optional: true},
			{path: "spec.projectedVolumeTemplate.sources[].configMap.name", kind: ConfigMap},
			{path: "spec.projectedVolumeTemplate.sources[].secret.name", kind: Secret},
			{path: "spec.backup.barmanObjectStore.endpointCA.name", kind: Secret},
			{path: "spec.backup.barmanObjectStore.*.*.name", kind: Secret}, // each cloud's credentials
			{path: "spec.externalClusters[].barmanObjectStore.*.*.name", kind: Secret, optional: true},
			{path: "spec.externalClusters[].password.name", kind: Secret, optional: true},
			{path: "spec.externalClusters[].sslCert.name", kind: Secret, optional: true},
			{path: "spec.externalClusters[].sslKey.name", kind: Secret, optional: true},
			{path: "spec.externalClusters[].sslRootCert.name", kind: Secret, optional: true},
		}...),
		{Group: "postgresql.cnpg.io", Kind: "Pooler"}:          ofPostgresCluster,
		{Group: "postgresql.cnpg.io", Kind: "Database"}:        ofPostgresCluster,
		{Group: "postgresql.cnpg.io", Kind: "Backup"}:          ofPostgresCluster,
		{Group: "postgresql.cnpg.io", Kind: "ScheduledBackup"}: ofPostgresCluster,
		ZalandoPostgresql: slices.Concat(under("spec", inContainer), under("spec.sidecars[]", inContainer), under("spec.initContainers[]", inContainer), []referenceField{
			{path: "spec.tls.secretName", kind: Secret},
			{path: "spec.tls.caSecretName", kind: Secret},
			{path: "spec.clone.cluster", kind: ZalandoPostgresql, optional: true},
			{path: "spec.additionalVolumes[].volumeSource.configMap.name", kind: ConfigMap},
			{path: "spec.additionalVolumes[].volumeSource.secret.secretName", kind: Secret},
			{path: "spec.additionalVolumes[].volumeSource.persistentVolumeClaim.claimName", kind: PVC},
		}),
		RabbitmqCluster: {
			{path: "spec.imagePullSecrets[].name", kind: Secret},
			{path: "spec.tls.secretName", kind: Secret},
			{path: "spec.tls.caSecretName", kind: Secret},
			{path: "spec.secretBackend.externalSecret.name", kind: Secret},
		},
		KafkaTopic: ofKafka,
		{Group: "kafka.strimzi.io", Kind: "KafkaUser"}:     ofKafka,
		{Group: "kafka.strimzi.io", Kind: "KafkaNodePool"}: ofKafka,
		VirtualService: {{path: "spec.gateways[]", kind: IstioGateway, optional: true}},
		{Group: "autoscaling.k8s.io", Kind: "VerticalPodAutoscaler"}: {{path: "spec.targetRef.name", typed: true}},
	}
	inGatewayRoute = slices.Concat(
		under("spec.rules[].filters[]", inRouteFilter), under("spec.rules[].backendRefs[].filters[]", inRouteFilter),
		[]referenceField{
			{path: "spec.parentRefs[].name", kind: Gateway, typed: true, optional: true},
			{path: "spec.rules[].backendRefs[].name", kind: Service, typed: true},
		},
	)
	inRouteFilter = []referenceField{
		{path: "*.backendRef.name", kind: Service, typed: true}, // of requestMirror and externalAuth
		{path: "extensionRef.name", typed: true},
	}
	ofPostgresCluster = []referenceField{{path: "spec.cluster.name", kind: CloudNativePGCluster, optional: true}}
	ofKafka           = []referenceField{{path: "metadata.labels.strimzi.io/cluster", kind: Kafka, optional: true}}
)

func always(map[string]any) bool { return true }

// asksForCertificate reports whether cert-manager makes the TLS Secrets of an Ingress or a Gateway.
func asksForCertificate(object map[string]any) bool {
	annotations := MapAt(object, "metadata", "annotations")
	return annotations["cert-manager.io/issuer"] != nil || annotations["cert-manager.io/cluster-issuer"] != nil || annotations["kubernetes.io/tls-acme"] == "true"
}

// createsTarget reports whether an ExternalSecret makes a Secret, rather than adding to one.
func createsTarget(externalSecret map[string]any) bool {
	policy := StringAt(externalSecret, "spec", "target", "creationPolicy")
	return policy != "Merge" && policy != "None"
}

// MakesNamesakeSecret reports whether a controller makes a Secret that has object's own name.
func MakesNamesakeSecret(object *unstructured.Unstructured) bool {
	kind := KindOf(object)
	return kind == SealedSecret || kind == ExternalSecret && createsTarget(object.Object) && StringAt(object.Object, "spec", "target", "name") == ""
}
