package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"time"
)

// ServerName is the only name in the server certificate of WriteCertificates.
const ServerName = "redis.test"

// WriteCertificates makes a private authority in dir, as ca.crt, and has it sign
// server.crt and client.crt. Their keys are server.key and client.key. It returns
// the flags for a Redis that uses them and demands a client certificate; the caller
// adds a --tls-port.
func WriteCertificates(t TB, dir string) []string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatalf("redistest: make certificates: %v", err)
		}
	}
	write := func(name, kind string, der []byte, err error) {
		check(err)
		check(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "server", "client"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(err)
		cert := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		}
		switch name {
		case "ca":
			cert.IsCA, cert.BasicConstraintsValid, cert.KeyUsage = true, true, x509.KeyUsageCertSign
			authority, authorityKey = cert, key
		case "server":
			cert.DNSNames = []string{ServerName}
		}
		der, err := x509.CreateCertificate(rand.Reader, cert, authority, key.Public(), authorityKey)
		write(name+".crt", "CERTIFICATE", der, err)
		der, err = x509.MarshalPKCS8PrivateKey(key)
		write(name+".key", "PRIVATE KEY", der, err)
	}
	return []string{
		"--tls-ca-cert-file", filepath.Join(dir, "ca.crt"),
		"--tls-cert-file", filepath.Join(dir, "server.crt"), "--tls-key-file", filepath.Join(dir, "server.key"),
	}
}
