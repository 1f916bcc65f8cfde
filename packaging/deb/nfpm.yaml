# packaging/build runs nfpm beside the unpacked archive, pmgo/, and this folder.
name: pmgo
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The pmgo authors
license: MIT
description: |
  process supervisor that takes PM2's commands and files
  pmgo keeps programs running, on every core, through reloads that lose no
  request. Node is needed only for Node apps and JavaScript config files.
suggests: [nodejs]

contents:
  - { src: pmgo/pmgo, dst: /usr/bin/pmgo }
  - { src: pmgo/man/*, dst: /usr/share/man/man1/ }
  - { src: pmgo/completions/pmgo.bash, dst: /usr/share/bash-completion/completions/pmgo }
  - { src: pmgo/completions/_pmgo, dst: /usr/share/zsh/vendor-completions/_pmgo }
  - { src: pmgo/completions/pmgo.fish, dst: /usr/share/fish/vendor_completions.d/pmgo.fish }
  - { src: pmgo/systemd/pmgo@.service, dst: /usr/lib/systemd/system/pmgo@.service }
  - { src: pmgo/systemd/pmgo.service, dst: /usr/lib/systemd/user/pmgo.service }
  - { src: pmgo/LICENSE, dst: /usr/share/doc/pmgo/copyright }
  - { src: pmgo/THIRD-PARTY-LICENSES, dst: /usr/share/doc/pmgo/ }
  - { src: pmgo/README.md, dst: /usr/share/doc/pmgo/ }
  - { src: pmgo/ecosystem.example.yaml, dst: /usr/share/doc/pmgo/ }
  - { src: pmgo/docs, dst: /usr/share/doc/pmgo/docs, type: tree }
  - { src: pmgo/examples, dst: /usr/share/doc/pmgo/examples, type: tree }

scripts:
  postinstall: deb/postinst
  preremove: deb/prerm
  postremove: deb/postrm
