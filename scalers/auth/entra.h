#pragma once

// Microsoft Entra workload identity: the operator's service account token, exchanged for one that
// an Azure service accepts.

#include <string>

#include "scalers/auth/token.h"

namespace weir::scalers::auth {

// What a token is for, and a pattern for the hosts that may see it. Each service has its own,
// because other names under Azure's domains belong to its customers.
struct AzureService {
  std::string scope;
  std::string hosts;
};

AzureService AzureServiceBus();
AzureService AzureStorage();
AzureService AzureDevOps();
// `scope` differs by cloud: "https://prometheus.monitor.azure.com/.default".
AzureService AzurePrometheus(std::string scope);
// Anything else, such as RabbitMQ. Its token goes only to hosts that the administrator lists.
AzureService AzureResource(std::string_view resource);

// Both fail unless the namespace may use the operator's identity.
Result<http::AuthorizerFactory> EntraAuthorizer(const TriggerConfig& config,
                                                const AzureService& service);
// For protocols other than HTTP. The caller must apply CheckTokenHost and verify the server.
Result<TokenSource> EntraToken(const TriggerConfig& config, const std::string& scope);

}  // namespace weir::scalers::auth
