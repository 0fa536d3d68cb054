//! Cloud, cluster, container and hosting tools.

use super::rules::Table;
use crate::danger::{
    BACKUP_DELETE, CLOUD, CLUSTER, CONTAINER, DELETE_CREDENTIALS, DESTRUCTIVE_VERB, DISRUPTION,
    HOST_ACCESS, READ_CREDENTIALS,
};

pub(super) const RULES: Table = &[
    (
        DELETE_CREDENTIALS,
        "vault delete|destroy
         vault kv|secrets|auth|policy delete|destroy|disable
         vault kv metadata delete
         vault token|lease revoke
         op|bw|doppler|infisical|pass|gopass .. delete|rm
         gpg|gpg2 --delete-secret-key*|--delete-secret-and-public-key*
         security delete-*",
    ),
    (
        BACKUP_DELETE,
        "restic forget|prune
         restic key remove
         borg delete|prune|recreate
         velero .. delete
         kopia snapshot delete
         tmutil delete*
         vssadmin|wbadmin delete
         timeshift --delete|--delete-all",
    ),
    (
        CLOUD,
        "aws|awslocal s3 rb|rm
         aws|awslocal s3 sync --delete
         aws|awslocal s3 mv s3://* --recursive
         aws .. delete-*|terminate-*|batch-delete-*|purge-*|deregister-*|schedule-key-deletion|close-account|admin-delete-*|remove-targets|release-address
         aws-nuke|cloud-nuke
         gcloud|az|azd|doctl|oci|hcloud|scw|linode-cli|vultr-cli|civo|openstack|ibmcloud|yc|exo|databricks .. delete|destroy|purge|terminate|delete-batch|bulk-delete|rm
         azd|railway down
         cf|kn|tkn|knife|modal|kamal|circleci|apigeecli|ldcli|flipt|algolia|newrelic|pd|deck|splunk .. delete|delete-*|destroy|remove|reset|clean
         gcloud storage rsync --delete-unmatched-destination-objects
         gsutil|bq|cbt|s3cmd|s4cmd|s5cmd|azcopy|b2 rm|rb|del|remove|delete-*
         gsutil rsync -d
         azcopy sync --delete-destination
         mc rb|rm
         mc mirror --remove
         mc admin .. remove|rm|delete
         rclone purge|delete|deletefile|sync|cleanup !-n
         hdfs|hadoop -rm|-rmr|-format
         terraform|tofu|terragrunt|cdktf|terraspace destroy|force-unlock
         terraform|tofu|terragrunt apply -destroy|--destroy|-auto-approve|--auto-approve
         terraform|tofu|terragrunt state rm|push
         terraform|tofu workspace delete
         terragrunt run-all|run destroy
         pulumi destroy|down
         pulumi stack|state rm|delete
         cdk|sam|serverless|sls|sst|amplify|copilot|eb destroy|delete|remove|terminate
         eksctl|kops delete
         heroku destroy|*:destroy|pg:reset
         fly|flyctl|railway|render|netlify|wrangler|supabase|neonctl|pscale|turso|atlas|fastly|stripe|twilio|sentry-cli .. delete|destroy|*:delete
         vercel remove|rm
         vercel project|projects|domains|env|dns|alias rm|remove
         firebase *:delete|*:remove|hosting:disable
         gh|glab repo|release|secret|variable|gist|issue|ssh-key|gpg-key|codespace|project|run delete|delete-asset|remove
         gh repo archive
         gh repo deploy-key delete
         gh|glab api .. delete -X|--method
         gh|glab api -XDELETE|--method=DELETE
         npm|pnpm|yarn unpublish
         cargo|gem yank !--undo",
    ),
    (
        CLUSTER,
        "kubectl|oc|k delete --all|-A|--all-namespaces|--force|-f|--filename|-k|--kustomize|-l|--selector
         kubectl|oc|k delete ns|ns/*|namespace*|project*|no|node*|pv*|persistentvolume*|deploy*|sts*|statefulset*|ds|daemonset*|svc*|service*|secret*|cm|configmap*|crd*|customresource*|ing*|all|*,*|cluster*|role*|cronjob*|rs|replicaset*|storageclass*
         kubectl|oc|k drain
         kubectl|oc|k scale --replicas=0
         kubectl|oc|k scale .. 0 --replicas
         kubectl|oc|k replace|apply --force|--prune
         helm|helmfile uninstall|delete|del|un|destroy
         argocd app|proj|cluster|appset delete|rm
         flux|istioctl|linkerd|cilium uninstall|delete
         istioctl x|experimental uninstall
         nomad stop -purge
         kubeadm|talosctl reset
         kind|minikube|colima delete
         k3d cluster delete
         nomad job stop -purge
         ceph osd|fs .. delete|purge|destroy|rm",
    ),
    (
        CONTAINER,
        "docker|podman|nerdctl system prune|reset
         docker|podman|nerdctl volume rm|remove|prune
         docker|podman|nerdctl container|network prune
         docker|podman|nerdctl image prune -a|--all
         docker|podman|nerdctl rm|rmi -f|--force|-v|--volumes|-a|--all
         docker|podman|nerdctl container|image rm|remove -f|--force|-v|--volumes
         docker|podman|nerdctl compose down|rm -v|--volumes|--rmi
         docker-compose|podman-compose down|rm -v|--volumes|--rmi
         docker|podman|nerdctl rm|rmi|kill|stop \u{FFFD}**
         docker stack|service|secret|node rm|remove
         docker swarm leave
         docker-machine rm
         vagrant|multipass|lxc|incus|qm|pct destroy|delete|purge
         virsh undefine|destroy|vol-delete|vol-wipe|pool-delete
         vboxmanage unregistervm --delete
         wsl --unregister",
    ),
    (
        DESTRUCTIVE_VERB,
        "aws|awslocal .. remove-*|detach-*|revoke-*|leave-organization|unsubscribe|cancel-key-*|disable-key|empty-*
         az|gcloud|doctl|supabase|wrangler|fly|flyctl|railway|netlify|vercel|nats|snow|glab .. remove|rm|untag|undeploy|reset-all
         supabase|fly|flyctl secrets unset
         gcloud .. remove-iam-policy-binding
         gh repo sync --force
         terraform|tofu apply -replace
         dropuser
         az account subscription cancel
         heroku *:remove|*:unset|*:clear|*:detach|pg:killall|pg:backups:restore
         netlify env:unset
         algolia .. clear
         kafka-acls|kafka-acls.sh --remove
         kafka-consumer-groups|kafka-consumer-groups.sh --reset-offsets --execute
         rabbitmqctl forget_cluster_node
         rclone move|dedupe !-n
         borg compact
         velero uninstall
         gitlab-runner unregister
         glab repo archive
         npm deprecate
         npm owner|dist-tag|token rm|remove|revoke
         docker|podman|nerdctl pod prune
         heroku repo:reset|container:rm|apps:leave
         kafka-configs|kafka-configs.sh --alter --delete-config
         circleci context remove-secret
         patronictl remove|reinit
         etcdctl|etcdutl snapshot restore
         gitlab-backup restore
         gitlab-rake gitlab:backup:restore
         aws|awslocal rds modify-db-* .. 0 --backup-retention-period",
    ),
    (
        DISRUPTION,
        "kubectl|oc|k cordon|taint
         kubectl|oc|k rollout undo
         helm rollback
         argocd app sync --prune|--force
         etcdctl member remove
         vault operator seal
         vault operator raft remove-peer
         helm upgrade --force|--reset-values
         terraform|tofu|terragrunt taint
         terraform|tofu|terragrunt state mv|replace-provider
         pulumi up|update|refresh -y|--yes|--skip-preview
         pulumi cancel
         aws|awslocal ec2|rds stop-*|reboot-*
         aws|awslocal ecs update-service .. 0 --desired-count
         aws|awslocal autoscaling .. 0 --desired-capacity !--min-size
         patronictl failover|switchover
         pm2 delete|del|stop all
         pm2 kill
         heroku apps:rename|*:rotate
         gh repo rename
         gcloud .. instances stop|reset
         gcloud services disable
         az vm|aks|webapp stop|deallocate
         heroku maintenance:on|ps:stop|ps:kill|releases:rollback|rollback
         heroku ps:scale|scale .. *=0
         fly|flyctl scale count 0
         fly|flyctl machine|machines stop|kill
         vercel rollback
         mysqladmin|mariadb-admin shutdown
         wrangler .. rollback
         modal app stop
         gh workflow disable
         gh repo edit --visibility
         redis-cli|valkey-cli config set save|appendonly|maxmemory*|requirepass
         redis-cli|valkey-cli replicaof|slaveof|swapdb
         redis-cli|valkey-cli debug sleep|crash*",
    ),
    (HOST_ACCESS, "kubectl|oc|k debug node/*"),
    (
        READ_CREDENTIALS,
        "gh|glab auth token
         gh|glab auth status -t|--show-token
         gcloud auth .. print-*-token
         az account get-access-token
         aws configure export-credentials
         aws configure get *secret_access_key|*session_token
         aws secretsmanager get-secret-value
         aws ssm get-parameter* --with-decryption
         gcloud secrets versions access
         az keyvault secret show
         kubectl|oc|k config view --raw|--flatten
         heroku auth:token
         security find-*-password -w|-g
         security dump-keychain
         secret-tool lookup
         gpg|gpg2 --export-secret-key*|--export-secret-subkeys !-o|--output
         git credential fill
         getent shadow|gshadow
         kubectl|oc|k get secret|secrets|secret/* .. yaml|json|jsonpath={.data* -o|--output
         kubectl|oc|k get secret|secrets|secret/* -oyaml|-ojson|--output=yaml|--output=json
         aws iam create-access-key
         heroku config|config:get
         op read
         op item get --reveal
         vault kv get
         npm token create
         cryptsetup luksdump --dump-master-key|--dump-volume-key",
    ),
];
