package palate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// LoadTLS reads PEM files, of which any may be "". Without ca, the system's authorities are trusted.
// The other two are for mutual TLS.
func LoadTLS(ca, certificate, privateKey string) (*tls.Config, error) {
	config := &tls.Config{}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("palate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("palate: %s holds no certificate; give a PEM file", ca)
		}
	}
	if certificate != "" || privateKey != "" {
		pair, err := tls.LoadX509KeyPair(certificate, privateKey)
		if err != nil {
			return nil, fmt.Errorf("palate: mutual TLS needs a certificate and its private key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

var loopback = regexp.MustCompile(`^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$`)

func securityOf(address string, options Options) ([]grpc.DialOption, error) {
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	dial := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if options.Key == "" {
		return dial, nil
	}
	key := strings.TrimSpace(options.Key)
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r < '!' || r > '~' }) {
		return nil, errors.New("palate: Key is not one word; give it as `palate key add` printed it")
	}
	if options.TLS == nil && !options.KeyWithoutTLS && !loopback.MatchString(address) {
		return nil, fmt.Errorf("palate: Key would reach %s unencrypted; set TLS, or KeyWithoutTLS on a network that you trust", address)
	}
	return append(dial, grpc.WithPerRPCCredentials(bearer(key))), nil
}

type bearer string

func (key bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(key)}, nil
}

// A server can have keys and no TLS, as on loopback.
func (bearer) RequireTransportSecurity() bool {
	return false
}
