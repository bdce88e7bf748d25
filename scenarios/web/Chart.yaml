apiVersion: v2
name: web
description: A web shop's front end, as small as a chart can be
version: 0.1.0
