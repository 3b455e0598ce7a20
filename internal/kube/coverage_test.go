package kube

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// kindsLeftAlone are written by controllers or sent as requests, and never deployed.
var kindsLeftAlone = sets.New("Event", "CSIStorageCapacity", "PodCertificateRequest", "LeaseCandidate", "Eviction", "EvictionRequest")

// leftAlone lists, by Go type and JSON name, the fields that look as if they name or select another object, and that
// the tables leave out on purpose.
var leftAlone = map[string][]string{
	"names a part of the object itself": {
		"Container.name", "EphemeralContainerCommon.name", "EphemeralContainer.targetContainerName", "ContainerPort.name", "EnvVar.name",
		"Volume.name", "VolumeMount.name", "VolumeDevice.name", "FileKeySelector.volumeName", "ResourceFieldSelector.containerName",
		"ResourceClaim.name", "PodResourceClaim.name", "WorkloadPodGroupResourceClaim.name", "PodGroupResourceClaim.name",
		"PodFailurePolicyOnExitCodesRequirement.containerName", "ServicePort.name", "EndpointPort.name", "DeviceRequest.name",
		"DeviceSubRequest.name", "DeviceDerivedAttribute.name", "PodGroupTemplate.name", "CompositePodGroupTemplate.name",
		"PodSpec.hostname", "Endpoint.hostname", "EndpointAddress.hostname",
	},
	"names a part of an object that another field names": {"ServiceBackendPort.name", "WorkloadReference.templateName"},
	"names no object": {
		"HTTPHeader.name", "PodDNSConfigOption.name", "PodOS.name", "Sysctl.name", "PodSchedulingGate.name", "EvictionResponder.name",
		"HostAlias.hostnames", "ContainerResizePolicy.resourceName", "WindowsSecurityContextOptions.runAsUserName", "PodSpec.schedulerName",
		"ResourceMetricSource.name", "ContainerResourceMetricSource.name", "MetricIdentifier.name", "MetricIdentifier.selector",
		"ScopedResourceSelectorRequirement.scopeName", "ServiceSpec.loadBalancerClass", "ImageVolumeSource.reference", "ForZone.name",
		"ClusterTrustBundleProjection.signerName", "PodCertificateProjection.signerName", "ISCSIVolumeSource.initiatorName",
	},
	"names storage outside the cluster": {
		"AzureDiskVolumeSource.diskName", "AzureFileVolumeSource.shareName", "FlockerVolumeSource.datasetName", "GCEPersistentDiskVolumeSource.pdName",
		"ScaleIOVolumeSource.volumeName", "StorageOSVolumeSource.volumeName", "VsphereVirtualDiskVolumeSource.storagePolicyName",
	},
	"names or selects cluster-scoped objects, which are never renamed": {
		"PodSpec.nodeName", "PodSpec.nodeSelector", "Endpoint.nodeName", "EndpointAddress.nodeName", "ForNode.name",
		"PersistentVolumeClaimSpec.selector", "PersistentVolumeClaimSpec.storageClassName", "PersistentVolumeClaimSpec.volumeName",
		"PersistentVolumeClaimSpec.volumeAttributesClassName", "WindowsSecurityContextOptions.gmsaCredentialSpecName",
		"ClusterTrustBundleProjection.name", "ClusterTrustBundleProjection.labelSelector", "ExactDeviceRequest.deviceClassName",
		"DeviceRequest.deviceClassName", "DeviceSubRequest.deviceClassName", "PodGroupSpec.priorityClassName", "PodGroupTemplate.priorityClassName",
		"CompositePodGroupSpec.priorityClassName", "CompositePodGroupTemplate.priorityClassName",
	},
	"selects namespaces, as PodSelector.Scope reads it": {"PodAffinityTerm.namespaceSelector", "NetworkPolicyPeer.namespaceSelector"},
	"is a host, which isolation rewrites as a setting":  {"ServiceSpec.externalName"},
}

var soundsLikeReference = regexp.MustCompile(`(?i)(names?|refs?|reference|selectors?|account|class|subdomain|endpoints|secrets?|configmaps?|claims?)$`)

func TestTablesHaveEveryFieldThatNamesOrSelectsAnObject(t *testing.T) {
	unused := sets.New[string]()
	for _, fields := range leftAlone {
		unused.Insert(fields...)
	}
	excused, kinds := unused.Clone(), namespacedKinds(t)
	if len(kinds) < 25 {
		t.Fatalf("only %d namespaced kinds were found", len(kinds))
	}
	for goType, kind := range kinds {
		known := knownPaths(kind)
		walkType(goType, "", nil, func(path, field string) {
			if !known.Has(path) && !excused.Has(field) {
				t.Errorf("%s: %s (%s) is in no table, and is not listed as left alone", kind, path, field)
			}
			unused.Delete(field)
		})
	}
	if len(unused) > 0 {
		t.Errorf("these fields are listed as left alone, but do not exist: %v", sets.List(unused))
	}
}

// namespacedKinds are those for which the clientset takes a namespace, in each version that is still served.
func namespacedKinds(t *testing.T) map[reflect.Type]schema.GroupKind {
	const oldestMinor = 33
	kinds := map[reflect.Type]schema.GroupKind{}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for resource := range group.Type.Out(0).Methods() {
			if group.Name == "Discovery" || resource.Type.NumIn() != 1 {
				continue
			}
			get, canGet := resource.Type.Out(0).MethodByName("Get")
			if !canGet {
				continue
			}
			object := reflect.New(get.Type.Out(0).Elem()).Interface().(runtime.Object)
			if old, expires := object.(interface{ APILifecycleRemoved() (int, int) }); expires {
				if _, minor := old.APILifecycleRemoved(); minor <= oldestMinor {
					continue
				}
			}
			versions, _, err := scheme.Scheme.ObjectKinds(object)
			if err != nil {
				t.Fatal(err)
			}
			if !kindsLeftAlone.Has(versions[0].Kind) {
				kinds[get.Type.Out(0)] = versions[0].GroupKind()
			}
		}
	}
	return kinds
}

func knownPaths(kind schema.GroupKind) sets.Set[string] {
	known := sets.New[string]()
	add := func(prefix string, references []referenceField, selectors []selectorField) {
		for _, field := range references {
			known.Insert(prefix + field.path)
		}
		for _, field := range selectors {
			known.Insert(prefix + field.holder + "." + field.key)
		}
	}
	add("", inKind[kind], selectorsInKind[kind])
	if path := PodSpecPath(kind); path != nil {
		add(strings.Join(path, ".")+".", inPodSpec, selectorsInPodSpec)
	}
	if kind == Role {
		known.Insert(resourceNamesPath)
	}
	return known
}

// walkType visits each string, map of strings or LabelSelector whose name suggests another object.
func walkType(goType reflect.Type, prefix string, above []reflect.Type, visit func(path, field string)) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct || slices.Contains(above, goType) {
		return
	}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner, path := field.Type, prefix+name
		for ; slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, inner.Kind()); inner = inner.Elem() {
			if inner.Kind() == reflect.Slice {
				path += "[]"
			}
		}
		switch {
		case name == "status" || name == "metadata" || !field.IsExported(): // an ownerReference goes by its UID
		case name == "":
			walkType(inner, prefix, append(above, goType), visit)
		case inner.Name() == "LabelSelector" || inner.Kind() == reflect.String && soundsLikeReference.MatchString(name):
			visit(path, goType.Name()+"."+name)
		default:
			walkType(inner, path+".", append(above, goType), visit)
		}
	}
}
