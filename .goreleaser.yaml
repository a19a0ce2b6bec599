# goreleaser release --snapshot --clean builds a release into dist/. It needs no tag and no remote.
version: 2
project_name: iggybridge

snapshot:
  version_template: 0.2.0

before:
  hooks:
    - deploy/package/prepare {{ .Version }}

builds:
  - main: ./cmd/iggybridge
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, completions/*]

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: |-
      bridge from Apache Iggy's metadata change log to NATS and Kafka
      It publishes every change as an event, sends alerts, and answers questions about the past.
    maintainer: iggybridge <iggybridge@example.invalid>
    license: Apache-2.0
    section: admin
    dependencies: [ca-certificates, passwd]
    contents:
      - {src: deploy/package/iggybridge.service, dst: /usr/lib/systemd/system/iggybridge.service, file_info: {mode: 0644}}
      - {src: deploy/package/iggybridge.env, dst: /etc/iggybridge/iggybridge.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: completions/iggybridge.bash, dst: /usr/share/bash-completion/completions/iggybridge, file_info: {mode: 0644}}
      - {src: completions/iggybridge.zsh, dst: /usr/share/zsh/vendor-completions/_iggybridge, file_info: {mode: 0644}}
      - {src: completions/iggybridge.fish, dst: /usr/share/fish/vendor_completions.d/iggybridge.fish, file_info: {mode: 0644}}
      - {src: LICENSE, dst: /usr/share/doc/iggybridge/copyright, file_info: {mode: 0644}}
    scripts:
      postinstall: deploy/package/postinst
      preremove: deploy/package/prerm
      postremove: deploy/package/postrm

changelog:
  disable: true
release:
  disable: true
