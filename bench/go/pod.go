package main

import (
	"bufio"
	"bytes"
	"net"
	"os"
	"strconv"
)

var answer = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n" +
	"Date: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\nHello, world\n")

// pod answers every request, a load request too, with 13 bytes, and exits on one that has the query ?exit.
// It does without net/http so that it is never the limit.
func pod(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	for {
		connection, err := listener.Accept()
		if err != nil {
			return err
		}
		go serve(connection)
	}
}

func field(line []byte, name string) (string, bool) {
	if len(line) < len(name) || !bytes.EqualFold(line[:len(name)], []byte(name)) {
		return "", false
	}
	return string(bytes.TrimSpace(line[len(name):])), true
}

func serve(connection net.Conn) {
	defer connection.Close()
	reader := bufio.NewReader(connection)
	for length, last := 0, false; ; {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return
		}
		if value, ok := field(line, "content-length:"); ok {
			length, _ = strconv.Atoi(value)
		} else if value, ok := field(line, "connection:"); ok {
			last = value == "close"
		} else if bytes.HasPrefix(line, []byte("GET /?exit ")) {
			os.Exit(1)
		} else if len(line) <= 2 {
			reader.Discard(length)
			if _, err := connection.Write(answer); err != nil || last {
				return
			}
			length = 0
		}
	}
}
