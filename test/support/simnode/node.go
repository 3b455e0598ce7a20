// Package simnode is a Kubernetes node that runs nothing. It reports the statuses, events and
// logs that a kubelet would, for containers that do what their script says.
package simnode

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"net/http/httptest"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
)

// Name is the node's name.
const Name = "simulated"

const hostIP = "127.0.0.1"

// Node is a running simulated node.
type Node struct {
	client    corev1client.CoreV1Interface
	recorders [16]record.EventRecorder
	logs      *httptest.Server
	cancel    context.CancelFunc
	workers   sync.WaitGroup

	mu        sync.Mutex
	pods      map[types.NamespacedName]*pod
	addresses uint16 // how many pod addresses were handed out
}

// Start registers the node with the cluster and takes on its pods until Stop.
func Start(ctx context.Context, config *rest.Config) (*Node, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.UserAgent, config.QPS = runtime.ContentTypeProtobuf, "kubelet", -1
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	n := &Node{client: client, pods: map[types.NamespacedName]*pod{}}
	n.logs = n.startLogServer()
	if err := n.register(ctx); err != nil {
		n.logs.Close()
		return nil, fmt.Errorf("registering the simulated node: %w", err)
	}

	// The zero logger keeps client-go quiet about an API server that a test stops on purpose.
	ctx, n.cancel = context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	for i := range n.recorders {
		// Ten times a kubelet's allowance of events, since back-off passes ten times as fast here.
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 250, QPS: 10.0 / 300}))
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.Events("")})
		n.recorders[i] = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: Name}).WithLogger(klog.Logger{})
	}
	n.workers.Go(func() { n.watchPods(ctx) })
	return n, nil
}

// Stop leaves every pod as it stands.
func (n *Node) Stop() {
	n.cancel()
	n.workers.Wait()
	n.logs.CloseClientConnections()
	n.logs.Close()
}

func (n *Node) register(ctx context.Context) error {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:             resource.MustParse("50000"),
		corev1.ResourceCPU:              resource.MustParse("5000"),
		corev1.ResourceMemory:           resource.MustParse("10Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("10Ti"),
	}
	port := n.logs.Listener.Addr().(*net.TCPAddr).Port
	node, err := n.client.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Labels: map[string]string{corev1.LabelHostname: Name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity:        capacity,
			Allocatable:     capacity,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: hostIP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// Admission taints a new node as not ready, and the test cluster runs nothing that lifts that.
	_, err = n.client.Nodes().Patch(ctx, node.Name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	return err
}

func (n *Node) watchPods(ctx context.Context) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.RESTClient(), "pods", "", fields.OneTermEqualSelector("spec.nodeName", Name)),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { n.observe(ctx, object.(*corev1.Pod)) },
			UpdateFunc: func(_, object any) { n.observe(ctx, object.(*corev1.Pod)) },
			DeleteFunc: func(object any) {
				if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
					n.forget(name.AsNamespacedName())
				}
			},
		},
	})
	informer.RunWithContext(ctx)
}

func (n *Node) observe(ctx context.Context, object *corev1.Pod) {
	name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	if known := n.pod(name); known != nil && known.UID == object.UID {
		known.observe(object)
		return
	}
	n.forget(name)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses++
	// The range is reserved for benchmarks, so no pod's address is anybody's host.
	n.pods[name] = n.startPod(ctx, object, fmt.Sprintf("198.19.%d.%d", n.addresses>>8, n.addresses&0xff))
}

func (n *Node) pod(name types.NamespacedName) *pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pods[name]
}

func (n *Node) forget(name types.NamespacedName) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.pods[name]; known != nil {
		known.stopReporting()
		delete(n.pods, name)
	}
}

// eventsIn returns a namespace's recorder. Each writes one event at a time, so with only one, a test's
// events would queue behind those of all other tests' pods.
func (n *Node) eventsIn(namespace string) record.EventRecorder {
	return n.recorders[int(crc32.ChecksumIEEE([]byte(namespace)))%len(n.recorders)]
}
