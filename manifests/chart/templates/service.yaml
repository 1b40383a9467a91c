apiVersion: v1
kind: Service
metadata:
  {{- include "zonespread.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "zonespread.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
    - name: metrics
      port: {{ .Values.adminPort }}
      targetPort: admin
