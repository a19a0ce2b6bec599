// Package deploy holds the Helm chart, with its alert rules and its dashboard, the files of the Debian package, and their tests.
//
// The chart's tests need DEPLOY_TOOLS, a folder with prometheus, helm, etcd and Kubernetes' servers. .ci/deploy provides it.
// The package's tests need PACKAGE_ROOT, a folder into which it was unpacked. .ci/package provides that.
package deploy
