module jobd.example/sdk

go 1.23
