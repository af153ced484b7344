package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// load sends requests on a fixed schedule, whether or not earlier ones have been answered, and prints each one's
// latency in ms. That counts from when the request was due, so a stall is charged for every request it holds up.
func load(url, rateText, durationText string) {
	rate, _ := strconv.Atoi(rateText)
	duration, _ := time.ParseDuration(durationText)
	if rate <= 0 || duration <= 0 {
		log.Fatal("the rate and the duration must be positive")
	}
	// A run is short, and a collection here would be measured as the proxy's.
	debug.SetGCPercent(-1)
	// The schedule sleeps in the kernel and keeps one processor meanwhile.
	runtime.GOMAXPROCS(2)

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: 10 * time.Second}
	latencies := make([]float64, int(duration.Seconds()*float64(rate)))
	var failed atomic.Int64
	var calls sync.WaitGroup
	start := time.Now()
	for index := range latencies {
		due := start.Add(time.Duration(index) * time.Second / time.Duration(rate))
		sleepUntil(due)
		calls.Add(1)
		go func() {
			defer calls.Done()
			if !get(client, url) {
				failed.Add(1)
			}
			latencies[index] = time.Since(due).Seconds() * 1000
		}()
	}
	calls.Wait()
	json.NewEncoder(os.Stdout).Encode(map[string]any{"latencies": latencies, "failed": failed.Load()})
}

// sleepUntil does without time.Sleep, which may be a millisecond late.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		pause := syscall.NsecToTimespec(int64(left))
		syscall.Nanosleep(&pause, nil)
	}
}

func get(client *http.Client, url string) bool {
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
