#include "scalers/net/tls.h"

#include <memory>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/file.h"
#include "scalers/runtime.h"
#include "scalers/settings.h"

namespace weir::scalers {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Bio Open(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// OpenSSL asks at the terminal when it is given no password.
void* Password(const char* text) { return const_cast<char*>(text); }

Result<std::vector<Certificate>> ReadCertificates(std::string_view name, const std::string& pem) {
  std::vector<Certificate> certificates;
  const Bio bio = Open(pem);
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, nullptr, Password(""))) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  if (certificates.empty() && !pem.empty()) {
    return Fail("{} must be the certificate itself as PEM text, not a path or base64", name);
  }
  return certificates;
}

struct Material {
  std::vector<Certificate> authorities;
  std::vector<Certificate> chain;
  PrivateKey key{nullptr, EVP_PKEY_free};
};

Result<Material> Load(const Tls& tls) {
  if (tls.cert.empty() != tls.key.empty()) return Fail("give both cert and key, or neither");
  Material material;
  WEIR_TRY(material.authorities, ReadCertificates("ca", tls.ca));
  WEIR_TRY(material.chain, ReadCertificates("cert", tls.cert));
  if (material.chain.empty()) return material;
  material.key.reset(PEM_read_bio_PrivateKey(Open(tls.key).get(), nullptr, nullptr,
                                             Password(tls.key_password.c_str())));
  const bool fits =
      material.key && X509_check_private_key(material.chain[0].get(), material.key.get()) == 1;
  ERR_clear_error();
  if (!material.key) return Fail("key is not a PEM private key, or keyPassword does not open it");
  if (!fits) return Fail("key does not belong to cert");
  return material;
}

}  // namespace

Keys CertificateKeys() {
  return {
      {.name = "ca", .from = "A", .help = "Authorities to trust besides the operator's, as PEM."},
      {.name = "cert", .aliases = {"Cert"}, .from = "A", .help = "A client certificate, as PEM."},
      {.name = "key", .from = "A", .help = "Its private key, as PEM."},
      {.name = "keyPassword", .from = "A", .help = "The password of an encrypted `key`."},
  };
}

Result<Tls> ParseCertificates(const Settings& settings) {
  Tls tls{.ca = settings.Text("ca"),
          .cert = settings.Text("cert"),
          .key = settings.Text("key"),
          .key_password = settings.Text("keyPassword")};
  WEIR_CHECK(Load(tls));
  return tls;
}

Result<> CheckTls(const Tls& tls) {
  WEIR_CHECK(Load(tls));
  return {};
}

Keys TlsKeys() {
  return CertificateKeys() + Keys{{.name = "unsafeSsl",
                                   .kind = Kind::kBool,
                                   .fallback = "false",
                                   .help = "Accept any certificate from the server."}};
}

Result<Tls> ParseTls(const Settings& settings) {
  WEIR_TRY(Tls tls, ParseCertificates(settings));
  tls.unsafe = settings.Bool("unsafeSsl");
  return tls;
}

std::string TlsShareKey(const std::optional<Tls>& tls) {
  if (!tls) return {};
  return ShareKey({tls->ca, tls->cert, tls->key, tls->key_password, tls->unsafe ? "unsafe" : ""});
}

Result<> ConfigureTls(SSL_CTX* context, const Tls& tls) {
  WEIR_TRY(const Material material, Load(tls));
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, tls.unsafe ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (!tls.unsafe) SSL_CTX_set_default_verify_paths(context);
  for (const Certificate& authority : material.authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
  }
  if (material.chain.empty()) return {};
  bool accepted = SSL_CTX_use_certificate(context, material.chain[0].get()) == 1 &&
                  SSL_CTX_use_PrivateKey(context, material.key.get()) == 1;
  for (size_t i = 1; accepted && i < material.chain.size(); ++i) {
    accepted = SSL_CTX_add1_chain_cert(context, material.chain[i].get()) == 1;
  }
  ERR_clear_error();
  if (!accepted) return Fail("OpenSSL refuses cert: its key or its signature is too weak");
  return {};
}

std::string TrustedAuthorities(const Tls& tls) {
  const std::string path = Environment("SSL_CERT_FILE");
  return tls.ca + "\n" + ReadFile(path.empty() ? X509_get_default_cert_file() : path).value_or("");
}

}  // namespace weir::scalers
