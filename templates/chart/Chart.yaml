apiVersion: v2
name: dcs-gitops
description: Admission policy that lets Cloud-Native DCS recipes and equipment change only through Git
type: application
