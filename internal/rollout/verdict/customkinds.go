package verdict

import "time"

// customKinds says how to read the status of operators' kinds, by "Kind.group". To add a kind, add an entry here
// and its statuses to TestCustomKinds. A bad state's time must outlast what is routine while a new stack starts.
var customKinds = map[string]customKind{
	"Certificate.cert-manager.io": {
		ready: isReady, busy: signs{isTrue("Issuing")}, bad: notReady, badFor: 30 * time.Second, causeIn: "Issuing", limit: 10 * time.Minute,
	},
	// A CA issuer is not ready until its own Certificate has been issued.
	"Issuer.cert-manager.io":        connection,
	"ClusterIssuer.cert-manager.io": connection,
	"ManagedCertificate.networking.gke.io": {
		ready: signs{field("certificateStatus", "Active")},
		bad:   signs{field("certificateStatus", "ProvisioningFailed", "ProvisioningFailedPermanently", "RenewalFailed")}, badFor: time.Minute,
		// Provisioning can take an hour.
		notAwaited: signs{field("certificateStatus", "Provisioning", "")}, firstStatus: optional,
	},

	"ExternalSecret.external-secrets.io":     {ready: isReady, bad: notReady, badFor: 30 * time.Second, generation: externalSecretGeneration},
	"SecretStore.external-secrets.io":        connection,
	"ClusterSecretStore.external-secrets.io": connection,
	"SealedSecret.bitnami.com":               {ready: signs{isTrue("Synced")}, bad: signs{isFalse("Synced")}, badFor: 15 * time.Second},

	"Gateway.gateway.networking.k8s.io": {
		ready: signs{isTrue("Programmed")}, bad: signs{isFalse("Accepted")}, badFor: time.Minute, limit: 10 * time.Minute,
	},
	"HTTPRoute.gateway.networking.k8s.io": gatewayRoute,
	"GRPCRoute.gateway.networking.k8s.io": gatewayRoute,
	"TLSRoute.gateway.networking.k8s.io":  gatewayRoute,
	"TCPRoute.gateway.networking.k8s.io":  gatewayRoute,
	"UDPRoute.gateway.networking.k8s.io":  gatewayRoute,
	"Route.route.openshift.io":            {parts: routers, ready: signs{isTrue("Admitted")}, bad: signs{isFalse("Admitted")}, badFor: 30 * time.Second},
	// It is invalid until its TLS Secret has been issued.
	"HTTPProxy.projectcontour.io": {ready: signs{isTrue("Valid")}, bad: signs{isFalse("Valid")}, badFor: 2 * time.Minute, detail: "description"},

	"Rollout.argoproj.io": {
		ready: signs{field("phase", "Healthy")}, detail: "message", paused: rolloutPause, limit: rolloutLimit,
		bad: signs{field("phase", "Degraded"), field("message", "InconclusiveAnalysisRun", "InconclusiveExperiment")}, badFor: 45 * time.Second,
	},
	"Workflow.argoproj.io": {
		ready: signs{field("phase", "Succeeded")}, bad: signs{field("phase", "Failed", "Error")}, detail: "message",
		suspendedBy: "suspend", limit: 10 * time.Minute,
	},
	"Service.serving.knative.dev": {ready: isReady, bad: notReady, badFor: time.Minute, limit: 10 * time.Minute},
	"ScaledObject.keda.sh":        kedaScaler,
	"ScaledJob.keda.sh":           kedaScaler,

	"Cluster.postgresql.cnpg.io": {ready: isReady, detail: "phase", limit: 10 * time.Minute},
	"postgresql.acid.zalan.do": {
		ready: signs{field("PostgresClusterStatus", "Running")}, limit: 10 * time.Minute,
		bad: signs{field("PostgresClusterStatus", "CreateFailed", "UpdateFailed", "SyncFailed", "Invalid")}, badFor: 30 * time.Second,
	},
	"MariaDB.k8s.mariadb.com":  {ready: isReady, suspendedBy: "suspend", limit: 10 * time.Minute},
	"Database.k8s.mariadb.com": needsItsServer,
	"User.k8s.mariadb.com":     needsItsServer,
	"Grant.k8s.mariadb.com":    needsItsServer,
	"MongoDBCommunity.mongodbcommunity.mongodb.com": {
		ready: signs{field("phase", "Running")}, bad: signs{field("phase", "Failed")}, badFor: 2 * time.Minute, detail: "message", limit: 10 * time.Minute,
	},
	"RedisCluster.redis.redis.opstreelabs.in": {ready: signs{field("state", "Ready")}, detail: "reason", limit: 10 * time.Minute},
	"Elasticsearch.elasticsearch.k8s.elastic.co": {
		ready: signs{field("phase", "Ready"), field("health", "green", "yellow")},
		bad:   signs{field("phase", "Invalid")}, badFor: 30 * time.Second, limit: 15 * time.Minute,
	},
	"Kibana.kibana.k8s.elastic.co": {ready: signs{field("health", "green")}, limit: 15 * time.Minute},

	"RabbitmqCluster.rabbitmq.com": {
		ready: signs{isTrue("AllReplicasReady")}, bad: signs{isFalse("ReconcileSuccess")}, badFor: time.Minute,
		observesOnlySuccess: true, limit: 10 * time.Minute,
	},
	"Queue.rabbitmq.com":      needsItsServer,
	"Exchange.rabbitmq.com":   needsItsServer,
	"Binding.rabbitmq.com":    needsItsServer,
	"Vhost.rabbitmq.com":      needsItsServer,
	"User.rabbitmq.com":       needsItsServer,
	"Permission.rabbitmq.com": needsItsServer,
	"Policy.rabbitmq.com":     needsItsServer,
	// It is NotReady while it is created, and after each attempt that its pods outlast.
	"Kafka.kafka.strimzi.io":      {ready: isReady, causeIn: "NotReady", notAwaited: strimziPaused, firstStatus: late, limit: 15 * time.Minute},
	"KafkaTopic.kafka.strimzi.io": strimziEntity,
	"KafkaUser.kafka.strimzi.io":  strimziEntity,

	"HelmRelease.helm.toolkit.fluxcd.io":        fluxObject,
	"Kustomization.kustomize.toolkit.fluxcd.io": fluxObject,
	"GitRepository.source.toolkit.fluxcd.io":    fluxObject,
	"OCIRepository.source.toolkit.fluxcd.io":    fluxObject,
	"Prometheus.monitoring.coreos.com":          prometheusServer,
	"Alertmanager.monitoring.coreos.com":        prometheusServer,
}

// What several kinds share.
var (
	isReady       = signs{isTrue("Ready")}
	notReady      = signs{isFalse("Ready")}
	strimziPaused = signs{isTrue("ReconciliationPaused")}

	// Some implementations leave ResolvedRefs out while all is well.
	gatewayRoute = customKind{
		parts: routeParents, ready: signs{isTrue("Accepted"), {condition: "ResolvedRefs", values: []string{"True", ""}}},
		bad: signs{isFalse("Accepted"), isFalse("ResolvedRefs")}, badFor: 30 * time.Second,
	}
	// A trigger fails until the broker or database that it polls is up.
	kedaScaler = customKind{ready: isReady, bad: notReady, badFor: 2 * time.Minute, notAwaited: signs{isTrue("Paused")}}
	// These report errors, or nothing, for as long as their server is starting.
	needsItsServer = customKind{ready: isReady, firstStatus: late, limit: 10 * time.Minute}
	// Their operator starts only once Kafka is up.
	strimziEntity = customKind{
		ready: isReady, bad: signs{isTrue("NotReady"), isFalse("Ready")}, badFor: time.Minute,
		notAwaited: strimziPaused, firstStatus: late, limit: 15 * time.Minute,
	}
	// A connection to an outside service, which may fail for a moment.
	connection = customKind{ready: isReady, bad: notReady, badFor: time.Minute}
	fluxObject = customKind{
		ready: isReady, busy: signs{isTrue("Reconciling")}, bad: signs{isTrue("Stalled")}, suspendedBy: "suspend", limit: 10 * time.Minute,
	}
	// Older releases of the operator write no status.
	prometheusServer = customKind{
		ready: signs{isTrue("Available"), isTrue("Reconciled")}, bad: signs{isFalse("Reconciled")}, badFor: time.Minute,
		suspendedBy: "paused", firstStatus: optional, limit: 10 * time.Minute,
	}
)
