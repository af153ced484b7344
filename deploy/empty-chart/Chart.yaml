apiVersion: v2
name: empty
description: Holds nothing. Upgrading a release to it deletes all but the objects that have since been annotated to be kept, which uninstalling would delete too.
version: 1.0.0
