package proxy

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
)

// exchange is a request that awaits its answer.
type exchange struct {
	proxy  *Proxy
	record *Request
	w      http.ResponseWriter
	r      *http.Request
}

func (x *exchange) recordStatus(code int) {
	x.proxy.mu.Lock()
	defer x.proxy.mu.Unlock()
	x.record.Status = code
}

// forward relays the server's answer, after intercept, if there is one, has seen it.
func (x *exchange) forward(intercept func(*http.Response) error) {
	relay := httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(x.proxy.upstream) },
		Transport: x.proxy.withCertificate,
		ErrorLog:  x.proxy.server.Config.ErrorLog,
		ModifyResponse: func(response *http.Response) error {
			x.recordStatus(response.StatusCode)
			if intercept == nil {
				return nil
			}
			return intercept(response)
		},
		// A server that is down should look like a broken stream, not like a gateway's 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	if x.r.Header.Get("Authorization") != "" {
		relay.Transport = x.proxy.anonymous
	}
	if x.record.IsStream() {
		relay.FlushInterval = -1
	}
	relay.ServeHTTP(x.w, x.r)
}

// reset does not return.
func (x *exchange) reset() {
	connection := x.r.Context().Value(connectionKey{}).(*tls.Conn).NetConn().(*net.TCPConn)
	_ = connection.SetLinger(0) // so that Close sends RST
	_ = connection.Close()
	panic(http.ErrAbortHandler)
}
