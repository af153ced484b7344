// The benchmark's Go parts: the proxy to compare with, a pod that costs almost nothing, and a fixed-rate load.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "proxy":
		log.Fatal(proxy(args[1], args[2]))
	case len(args) == 2 && args[0] == "pod":
		log.Fatal(pod(args[1]))
	case len(args) == 4 && args[0] == "load":
		load(args[1], args[2], args[3])
	default:
		log.Fatal("usage: proxy ADDRESS POD | pod ADDRESS | load URL RATE DURATION")
	}
}

// proxy is httputil.ReverseProxy with keep-alive, and nothing else.
func proxy(address, pod string) error {
	handler := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: pod})
	handler.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	return http.ListenAndServe(address, handler)
}
