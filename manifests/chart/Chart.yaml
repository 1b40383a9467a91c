apiVersion: v2
name: zonespread
description: An admission webhook that spreads batch pods over availability zones
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [scheduling, batch, karpenter, webhook]
