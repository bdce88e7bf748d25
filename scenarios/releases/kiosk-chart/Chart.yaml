apiVersion: v2
name: kiosk
description: Shows the values that it was given in a ConfigMap
version: 1.0.0
