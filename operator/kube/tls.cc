#include "operator/kube/tls.h"

#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "operator/kube/url.h"

namespace weir::kube {
namespace {

thread_local bool skip_system_roots = false;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

// Without this, OpenSSL asks on the terminal for the passphrase of an encrypted key.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::vector<Owned<X509>> Certificates(const std::string& pem) {
  std::vector<Owned<X509>> certificates;
  const auto reader = Reader(pem);
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  return certificates;
}

Result<> LoadRoots(SSL_CTX* context, const std::string& pem) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  if (pem.empty()) {
    X509_STORE_set_default_paths(store);
    return {};
  }
  const auto roots = Certificates(pem);
  if (roots.empty()) return Fail("the certificate authority holds no PEM certificate");
  for (const auto& root : roots) X509_STORE_add_cert(store, root.get());
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // an intermediate may be the authority
  return {};
}

Result<> LoadIdentity(SSL_CTX* context, const TlsSettings& settings) {
  if (settings.certificate.empty() && settings.key.empty()) return {};
  const auto chain = Certificates(settings.certificate);
  if (chain.empty()) return Fail("the client certificate is not a PEM certificate");
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(settings.key).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  if (!key) return Fail("the client key is not a PEM private key without a passphrase");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return Fail("the client key does not belong to the client certificate");
  }
  if (SSL_CTX_use_cert_and_key(context, chain[0].get(), key.get(), nullptr, 1) != 1) {
    return Fail("the client certificate's key or signature is too weak");
  }
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  return {};
}

// Replaces cpprestsdk's check, which takes the name from the Host header and gives no reason.
int Verify(X509_STORE_CTX* chain, void* verdict) {
  X509_STORE_CTX_set_verify_cb(chain, [](int ok, X509_STORE_CTX* /*chain*/) { return ok; });
  const bool trusted = X509_verify_cert(chain) == 1;
  *static_cast<std::atomic<int>*>(verdict) = X509_STORE_CTX_get_error(chain);
  return trusted ? 1 : 0;
}

}  // namespace

Result<std::shared_ptr<const Tls>> Tls::Parse(TlsSettings settings) {
  auto tls = std::make_shared<Tls>();
  tls->model_.reset(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const Result<> loaded = LoadRoots(tls->model_.get(), settings.authority).and_then([&] {
    return LoadIdentity(tls->model_.get(), settings);
  });
  ERR_clear_error();
  WEIR_CHECK(Result<>(loaded));
  tls->settings_ = std::move(settings);
  return tls;
}

void Tls::Install(SSL_CTX* context) const {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set1_cert_store(context, SSL_CTX_get_cert_store(model_.get()));
  SSL_CTX_set_cert_verify_callback(context, Verify, &verdict_);

  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context);
  const std::string& name = settings_.server_name;
  if (IsIpAddress(name)) {
    X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str());
  } else {
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size());
  }

  if (X509* certificate = SSL_CTX_get0_certificate(model_.get())) {
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(model_.get(), static_cast<void*>(&chain));
    SSL_CTX_use_cert_and_key(context, certificate, SSL_CTX_get0_privatekey(model_.get()), chain, 1);
  }
}

std::string Tls::Refusal() const {
  const int verdict = verdict_;
  return verdict == X509_V_OK ? "" : X509_verify_cert_error_string(verdict);
}

void SkipSystemRootsOnThisThread() { skip_system_roots = true; }

}  // namespace weir::kube

// cpprestsdk parses the system's whole bundle for each connection, before any callback and with no
// option to stop it, and Install then throws it away. This definition takes the place of libssl's
// and does the same as it on every other thread.
extern "C" int SSL_CTX_set_default_verify_paths(SSL_CTX* ctx) {
  if (weir::kube::skip_system_roots) return 1;
  return X509_STORE_set_default_paths(SSL_CTX_get_cert_store(ctx));
}
